"""Models for use without Python: whole for the C++ library, or from features on as ONNX."""

from pyklr.recognition.export.klrx import export_klrx
from pyklr.recognition.export.onnx_graph import export_onnx

__all__ = ["export_klrx", "export_onnx"]
