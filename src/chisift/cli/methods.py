"""``chisift methods``."""

import click


@click.command()
def methods() -> None:
    """List the measures that --method takes."""
    from chisift.scoring.registry import MEASURES

    formatter = click.HelpFormatter(max_width=100)
    formatter.write_dl([(name, measure.summary) for name, measure in sorted(MEASURES.items())])
    click.echo(formatter.getvalue(), nl=False)
