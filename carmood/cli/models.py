"""`carmood models`: fetch and list Vosk models."""

from argparse import ArgumentParser, Namespace

from carmood.recogniser.models import MODELS, fetch_model, find_model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["list", "fetch"], default="list", help="(default: list)")
    parser.add_argument("--language", choices=list(MODELS), default="en", help="the model to fetch (default: en)")


def run(arguments: Namespace) -> None:
    if arguments.action == "fetch":
        print(fetch_model(arguments.language))
        return
    for language in MODELS:
        print(f"{language}  {find_model(language) or f'not here: carmood models fetch --language {language}'}")
