import os
import sys
import threading
import webbrowser
from contextlib import ExitStack, closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from boxgraft.cli import options
from boxgraft.cli.loading import read_data
from boxgraft.cli.terminal import complain, say, tell
from boxgraft.errors import BoxgraftError
from boxgraft.files import check_folder
from boxgraft.progress import console

_EXTRA = ("fastapi", "httpx", "python_multipart", "uvicorn")


def serve(
    model: str | None = None,
    /,
    *,
    work: Annotated[Path, Parameter(metavar="DIR")] = Path("boxgraft-work"),
    photos: Annotated[list[Path] | None, options.SEVERAL, Parameter(metavar="PATH...")] = None,
    labels: Annotated[Path | None, Parameter(metavar="DATA")] = None,
    split: options.Split = None,
    format: options.Format = None,
    effort: Annotated[Literal["quick", "auto", "thorough"], Parameter(metavar="EFFORT")] = "auto",
    host: Annotated[str, Parameter(metavar="ADDRESS")] = "127.0.0.1",
    port: Annotated[int, Parameter(validator=Number(gte=0, lte=65535), metavar="N")] = 9090,
    label_studio: Annotated[str | None, Parameter(metavar="URL")] = None,
    no_browser: Annotated[bool, Parameter(show_default=False)] = False,
) -> None:
    """Open a local page where you teach a model by drawing, and serve its HTTP API.

    Parameters
    ----------
    model
        The model to start from. By default, the one in the work folder, or the starter.
    work
        The folder that keeps the photos, the boxes and the taught model.
    photos
        Photos, or folders of them, to copy in.
    labels
        A labelled set to copy in, with its boxes.
    effort
        How far a lesson goes on in the background after its quick result. With `quick`, it does not.
    host
        The address to listen on. Any but loopback needs a secret in BOXGRAFT_TOKEN.
    port
        The port, or 0 for any that is free.
    label_studio
        The address of a Label Studio server to work for. Its token goes in LABEL_STUDIO_API_KEY.
    no_browser
        Don't open the page.
    """
    if not all(map(find_spec, _EXTRA)):
        raise BoxgraftError("serve needs FastAPI and uvicorn: pip install '.[studio]' in boxgraft's folder")
    from boxgraft.data import archives
    from boxgraft.studio import server
    from boxgraft.studio.folder import Folder
    from boxgraft.studio.importing import bring_in
    from boxgraft.studio.label_studio.backend import Backend
    from boxgraft.studio.label_studio.client import KEY_VARIABLE, Client
    from boxgraft.studio.workshop import Workshop

    token = os.environ.get(server.TOKEN_VARIABLE) or None
    with ExitStack() as stack:
        listener = stack.enter_context(server.listen(host, port, token))
        client = None if label_studio is None else Client(label_studio, os.environ.get(KEY_VARIABLE))
        check_folder(work.expanduser())
        for path in photos or []:
            path.expanduser().stat()
        dataset = None if labels is None else read_data(labels, split, format)

        folder = stack.enter_context(closing(Folder(work)))
        shop = stack.enter_context(closing(Workshop(folder, model, complain, effort)))
        backend = stack.enter_context(closing(Backend(shop, client))) if client else None
        server.warm_up(shop)
        for outcome in bring_in(shop, photos or [], dataset):
            tell(outcome)
        archives.discard()
        shop.sweep.wake()

        tell(
            f"The work is kept in {folder.path}. Base model: {shop.state.work.base}. Ctrl+C stops the server."
        )
        say(url := server.address(listener))
        # Without a terminal this is a service, and nobody is there to look.
        if not no_browser and console.is_terminal and _has_screen():
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.Server(server.create_app(shop, token, backend)).run([listener])


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser over the server's own terminal."""
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
