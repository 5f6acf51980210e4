"""`tokenwell pull`, `delete` and `models`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from tokenwell import Catalog
from tokenwell_server.cli import options
from tokenwell_server.cli.backend import connect


def pull(
    names: Annotated[list[str], typer.Argument(help="Encodings, or models' names such as gpt-4o.")],
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Download and check vocabularies ahead of their first use."""
    if server:
        with connect(server) as client:
            for name in names:
                print(f"{client.get_model(name).name} is loaded on {server}")
    else:
        catalog = Catalog(models, store, cache_dir, offline)
        for name in names:
            entry = catalog.pull(name)
            print(f"{entry.name} is in {catalog.folder_of(entry) or 'Tokenwell itself'}")


def delete(
    names: Annotated[list[str], typer.Argument(help="Trained models.")],
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
) -> None:
    """Remove trained models from the store."""
    if server:
        with connect(server) as client:
            for name in names:
                client.delete_model(name)
                print(f"{name} is deleted from {server}")
    else:
        catalog = Catalog(models, store)
        for name in names:
            catalog.delete(name)
            print(f"{name} is deleted from {catalog.store}")


def models(
    as_json: options.Json = False,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """List the models, and whether each is at hand."""
    if server:
        with connect(server) as client:
            rows = [asdict(model) for model in client.list_models()]
    else:
        catalog = Catalog(models, store, cache_dir, offline)
        states = {True: "on_disk", False: "not_fetched"}
        rows = [
            {"name": entry.name, "origin": entry.origin, "state": states[catalog.is_on_disk(entry)]}
            for entry in catalog.entries()
        ]
    if as_json:
        print(json.dumps(rows))
        return
    width = max(len(row["name"]) for row in rows)
    for row in [{"name": "NAME", "origin": "ORIGIN", "state": "STATE"}, *rows]:
        print(f"{row['name']:{width}}  {row['origin']:10}  {row['state'].replace('_', ' ')}")
