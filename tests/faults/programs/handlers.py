"""The ways in which programs deal with an error. Each is given what trains, and runs it."""

import logging
import sys


def to_file():
    logging.basicConfig(filename="errors.log", force=True)
    logging.exception("training failed")


def uncaught(train):
    train()


def log_and_exit(train):
    try:
        train()
    except Exception:
        to_file()
        sys.exit(1)


def log_and_return(train):
    """Nothing of the exception is left by the time that it exits."""
    def main():
        try:
            train()
        except Exception:
            to_file()
            return "training failed; see errors.log"

    sys.exit(main())


class TrainingFailed(Exception):
    pass


def hide(train):
    try:
        train()
    except Exception:
        raise TrainingFailed("the run was lost") from None


def wrap(train):
    try:
        train()
    except Exception as error:
        raise TrainingFailed("the run was lost") from error


def destroy_groups(train):
    import torch.distributed as dist
    try:
        train()
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


def under_rich(train):
    import rich.traceback
    rich.traceback.install()
    train()


def under_typer(train):
    import typer
    app = typer.Typer()
    app.command()(lambda: train())
    app([])


def under_hydra(train):
    import hydra
    del sys.argv[1:]

    def main(_):
        train()

    main.__module__ = "__main__"
    hydra.main(config_path=None, version_base=None)(main)()


def under_loguru(train):
    """It prints the traceback, and the program exits with status 0."""
    from loguru import logger
    logger.catch(train)()


HANDLERS = {"uncaught": uncaught, "log-and-exit": log_and_exit, "log-and-return": log_and_return,
            "hide": hide, "wrap": wrap, "destroy": destroy_groups, "rich": under_rich,
            "typer": under_typer, "hydra": under_hydra, "loguru": under_loguru}
