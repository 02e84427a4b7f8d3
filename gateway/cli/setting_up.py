"""The commands that connect Crossquote to a shell or an MCP host. Both only print."""

import click
from click.shell_completion import get_completion_class

from .hosts import HOSTS
from .shared import ceiling_option, gateway_options, options, snapshot_option, strict_option


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@gateway_options
def completion(shell: str) -> None:
    """Print the script that completes commands and options in a shell.

    \b
    In ~/.bashrc:                eval "$(crossquote completion bash)"
    In ~/.zshrc, after compinit: eval "$(crossquote completion zsh)"
    In fish's config.fish:       crossquote completion fish | source
    """
    kind = get_completion_class(shell)
    assert kind is not None
    script = kind(click.get_current_context().find_root().command, {}, "crossquote", "_CROSSQUOTE_COMPLETE")
    click.echo(script.source().encode())  # as bytes, because a shell on Windows cannot read CRLF


@click.command()
@click.argument("host", type=click.Choice(list(HOSTS), case_sensitive=False))
@click.option("--url", metavar="URL", help="Connect to a running `crossquote serve --http` instead.")
@click.option("--mount", metavar="NAME", help="Serve only the vendor under [native.NAME].")
@snapshot_option
@ceiling_option
@strict_option
@gateway_options
def host_config(host: str, url: str | None, mount: str | None) -> None:
    """Print the block that adds this installation to an MCP host.

    The server gets the options given here. The block goes to stdout, and where it belongs to stderr. It
    never holds a key.
    """
    from .host_entry import local_server, remote_server

    given, target = options(), HOSTS[host]
    limits = given.strict or given.snapshot is not None or given.as_of is not None
    if url is not None and (limits or given.config or given.sandbox or mount is not None):
        raise click.UsageError("--url takes no other option. Give those to the server, where it starts.")
    if mount is not None and limits:
        raise click.UsageError("A mount cannot keep to --snapshot, --as-of or --strict. Leave them out.")
    block, notes = (
        target.local(local_server(given, mount)) if url is None else target.remote(remote_server(url))
    )
    click.echo(block)
    click.echo("\n".join(["", target.place, *notes]), err=True)
