"""Export a model of simulated chips, and run it in ONNX Runtime. Needs onnx and onnxruntime."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

from pyklr import ChipFeatures, Recognizer
from pyklr.chips.simulate import simulate_chips
from pyklr.recognition.export import export_onnx

training, tests = simulate_chips(60, n_classes=3), simulate_chips(20, n_classes=3, seed=1)
recognizer = Recognizer().fit(training)

with TemporaryDirectory() as folder:
    export_onnx(recognizer, path := Path(folder, "model.onnx"))
    session = onnxruntime.InferenceSession(path)

features = ChipFeatures("robust").transform([chip.image for chip in tests])
label, novelty, accepted = session.run(["label", "novelty", "accepted"], {"features": features})
print(f"The first chip: {label[0]}, novelty {novelty[0]:.3f}, accepted: {accepted[0]}")
print(f"Right on simulated chips: {np.mean(label == [chip.label for chip in tests]):.0%}")
