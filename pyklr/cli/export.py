"""Write a model for use without Python.

A .klrx file is for the C++ library, which takes chips to decisions. Any other name gets the
classifier as ONNX: features in, and label, novelty and accepted out.
"""

import argparse

from pyklr.cli.console import say
from pyklr.cli.file_kinds import KLRX, ONNX
from pyklr.cli.write_checks import check_writable, protect_inputs, protect_other_kinds
from pyklr.errors import PyklrError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file from pyklr fit")
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="model.klrx or model.onnx"
    )


def run(args: argparse.Namespace) -> int:
    from pyklr.recognition.export import export_klrx, export_onnx
    from pyklr.recognition.recognizer import Recognizer

    for_library = args.output.lower().endswith(".klrx")
    protect_inputs([args.output], [args.model])
    check_writable(args.output)
    protect_other_kinds(args.output, KLRX if for_library else ONNX)
    model = Recognizer.load(args.model)
    try:
        (export_klrx if for_library else export_onnx)(model, args.output)
    except PyklrError as error:
        raise PyklrError(f"{args.model}: {error}") from error
    say(f"Wrote {args.output}.")
    return 0
