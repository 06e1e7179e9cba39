"""``chisift methods``."""

import click

_KINDS = {"matrix": "a matrix of counts", "text": "text", "categories": "a table"}


@click.command()
def methods() -> None:
    """List what --method and --combine take."""
    from chisift.plan import METHODS
    from chisift.stats.registry import COMBINERS, MEASURES, Counted

    formatter = click.HelpFormatter(max_width=100)
    for heading, is_for_tables in (("For text and counts", False), ("For tables", True)):
        with formatter.section(f"{heading} (--method)"):
            formatter.write_dl(
                [
                    (name, measure.summary)
                    for name, measure in sorted(MEASURES.items())
                    if (measure.counts in (Counted.LEVELS, Counted.VALUES)) == is_for_tables
                ]
            )
    formatter.write_paragraph()
    defaults = ", ".join(f"{method} for {_KINDS[kind]}" for kind, method in METHODS.items())
    formatter.write_text(f"The defaults are {defaults}.")
    with formatter.section("How the classes make one ranking (--combine)"):
        ways = {each.name: each.function.__doc__ or "" for each in reversed(COMBINERS)}
        formatter.write_dl([(name, doc.partition("\n")[0]) for name, doc in sorted(ways.items())])
    click.echo(formatter.getvalue(), nl=False)
