"""The KLR classifier. It knows nothing of radar or files.

Φ is the Gram matrix of the training samples sorted by class, A = (Φ + λI)⁻¹, k a sample's kernel
vector and α = Ak its coefficients. Class i has the residual eᵢ = ‖k − Φ[:,i] αᵢ‖².

`estimator` speaks scikit-learn, `fitting` makes a `model`, and a model asks one of the `solvers`.
The fast one multiplies by fixed `matrices`, and avoids most of that work through its `screen`.
"""
