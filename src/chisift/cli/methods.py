"""``chisift methods``."""

import click


@click.command()
def methods() -> None:
    """List what --method and --combine take."""
    from chisift.scoring.registry import COMBINERS, MEASURES

    formatter = click.HelpFormatter(max_width=100)
    formatter.write_dl([(name, measure.summary) for name, measure in sorted(MEASURES.items())])
    with formatter.section("From classes to one ranking (--combine)"):
        ways = {each.name: each.function.__doc__ or "" for each in reversed(COMBINERS)}
        formatter.write_dl([(name, doc.partition("\n")[0]) for name, doc in sorted(ways.items())])
    click.echo(formatter.getvalue(), nl=False)
