"""The KLR classifier. It knows nothing of radar or files.

Φ is the Gram matrix of the training samples sorted by class, A = (Φ + λI)⁻¹, k a sample's kernel
vector and α = Ak its coefficients. Class i has the residual eᵢ = ‖k − Φ[:,i] αᵢ‖².

`estimator` checks input and speaks scikit-learn. `model` cuts samples into blocks, hands them to
threads and applies the decision rule. A solver answers for each block: `plain` by the reference's
equations, or `fast` by products with matrices that a back end has packed once. The fast solver
avoids most of the work by bounding residuals (`screen`), and works in float32 where `precision`
has found that safe. Only `estimator`, `base`, `tuning` and `atoms` import scikit-learn.
"""
