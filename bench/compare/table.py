"""The lines of the result."""


def row(work, unit, ours, reference, at_least=None, at_most=None):
    """One line of the table. Its ratio is ours to the reference."""
    ratio = ours / reference
    line = {"work": work, "unit": unit, "keyshred": ours, "reference": reference, "ratio": ratio}
    if at_least:
        return line | {"target": f">= {at_least}", "met": ratio >= at_least}
    if at_most:
        return line | {"target": f"<= {at_most}", "met": ratio <= at_most}
    return line


def print_table(rows):
    width = max(len(each["work"]) for each in rows)
    print(f"{'work':{width}} {'keyshred':>12} {'reference':>12} {'':3} {'ratio':>7}  target")
    for each in rows:
        verdict = f"  {each['target']:7} {'met' if each['met'] else 'MISSED'}" if "target" in each else ""
        print(f"{each['work']:{width}} {each['keyshred']:12,.1f} {each['reference']:12,.1f} {each['unit']:3}"
              f" {each['ratio']:7.2f}{verdict}")
