"""Prints results as a Markdown table, with totals."""

from collections import Counter, defaultdict

from faults.score import BROKEN, RIGHT, RIGHT_NODE, UNDECIDED, WRONG

GRADES = (RIGHT, RIGHT_NODE, UNDECIDED, WRONG)
HEADINGS = ("Fault", "Modes", "Right", "Right, node only", "Undecided", "Wrong", "Slowest",
            "torchrun's logs: right / silent / wrong")


def slowest(results):
    timed = [result for result in results if result.delay is not None]
    return max(timed, key=lambda result: result.delay, default=None)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def print_group(name, results):
    grades = Counter(result.grade for result in results)
    theirs = Counter(grade for result in results for grade in result.torchrun)
    worst = slowest(results)
    modes = dict.fromkeys(result.case.mode.name.split(".")[0] for result in results)
    print_row(name, ", ".join(modes),
              *(grades[grade] for grade in GRADES), f"{worst.delay:.1f} s" if worst else "",
              f"{theirs[RIGHT]} / {theirs[UNDECIDED]} / {theirs[WRONG]}" if theirs else "")


def print_summary(results):
    by_fault = defaultdict(list)
    for result in results:
        by_fault[result.case.fault.name].append(result)
    print()
    print_row(*HEADINGS)
    print_row(*["---"] * len(HEADINGS))
    for name, group in by_fault.items():
        print_group(name, group)
    print_group("**Total**", results)
    if under_torchrun := [result for result in results if result.torchrun]:
        print_group("Of which under torchrun", under_torchrun)
    grades = Counter(result.grade for result in results)
    print(f"\n{len(results)} cases, {share_right(results):.1%} right:",
          ", ".join(f"{grades[grade]} {grade}" for grade in (*GRADES, BROKEN)) + ".")
    if named := [result for result in results if result.is_right and result.case.fault.kinds]:
        print(f"Of {len(named)} right causes, {sum(one.is_proven for one in named)} are proven.")
    if worst := slowest([result for result in results if result.case.fault.is_live]):
        print(f"The slowest alarm came {worst.delay:.1f} s after its injection ({worst.case}).")
    if worst := slowest([result for result in results if not result.case.fault.is_live]):
        print(f"The slowest verdict came {worst.delay:.1f} s after its evidence ({worst.case}).")


def share_right(results):
    return sum(result.is_right for result in results) / len(results)
