"""``chisift methods``."""

import click


@click.command()
def methods() -> None:
    """List what --method and --combine take."""
    from chisift.counting.table import KINDS
    from chisift.pipeline import METHODS
    from chisift.scoring.registry import COMBINERS, MEASURES

    formatter = click.HelpFormatter(max_width=100)
    formatter.write_dl([(name, measure.summary) for name, measure in sorted(MEASURES.items())])
    formatter.write_paragraph()
    defaults = ", ".join(f"{method} for {KINDS[kind]}" for kind, method in METHODS.items())
    formatter.write_text(f"The defaults are {defaults}.")
    with formatter.section("From classes to one ranking (--combine)"):
        ways = {each.name: each.function.__doc__ or "" for each in reversed(COMBINERS)}
        formatter.write_dl([(name, doc.partition("\n")[0]) for name, doc in sorted(ways.items())])
    click.echo(formatter.getvalue(), nl=False)
