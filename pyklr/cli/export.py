"""Write a model's classifier as ONNX: features in, and label, novelty and accepted out."""

import argparse

from pyklr.cli.console import say
from pyklr.cli.file_kinds import ONNX
from pyklr.cli.write_checks import check_writable, protect_inputs, protect_other_kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file from pyklr fit")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="e.g. model.onnx")


def run(args: argparse.Namespace) -> int:
    from pyklr.recognition.export import export_onnx
    from pyklr.recognition.recognizer import Recognizer

    protect_inputs([args.output], [args.model])
    check_writable(args.output)
    protect_other_kinds(args.output, ONNX)
    export_onnx(Recognizer.load(args.model), args.output)
    say(f"Wrote {args.output}.")
    return 0
