"""The rules of the settings file, for `xenio apply --help` and xenio.conf(5)."""

from ..ini import MAX_BYTES
from ..usage import Table
from .file import FORMAT, SettingsParser

MAX_LINE, MAX_ERRORS = SettingsParser.MAX_LINE, SettingsParser.MAX_ERRORS

RULES = [
    Table("Lines", "Line", {
        "KEY = VALUE": "above the first section, a key of `xenio set` for the whole host. There, "
        "`bridge` is for each bridge that has no section, and cannot be `bypass`",
        f"version = {FORMAT}": "above the first section, the file's format; it may be left out",
        "[domain NAME, ...]": "starts a section that takes `cosched` and `steal`, each `on`, `off` "
        "or `default`",
        "[bridge NAME, ...]": "starts a section that takes `bridge`",
        "# TEXT": "a comment, as after `;`",
    }, f"The file is UTF-8, of at most {MAX_BYTES >> 20} MiB and {MAX_LINE} characters a line. "
    "Line endings, a byte-order mark, letter case, stray spaces and quotes around a value make no "
    "difference. Under one header, a key may be repeated only with the same value."),
    Table("Names", "Name", {
        "web": "`web`. Failing that, `Web` or `WEB`, if only one exists and no other section "
        "could mean it",
        "db-??*": "every name that matches, in any case, but never dom0. `*` is any text, and `?` "
        "one character",
        "dom0": "`Domain-0`, as does `0`. Other ids change, and are not taken",
        "UUID": "that guest, under any name. Without `uuid=` in its config, each `xl create` "
        "makes up another",
        '"a [b]"': "only what is quoted. Brackets, braces and quotes need that, as does a guest's "
        "name that is all digits",
        "web, db*, dom0": "all that any of them fits",
    }, "A section applies to whatever it fits, now or later: through a guest's reboot, restore "
    "or migration. A renamed guest gets those of its new name. While a guest is really named as a "
    "whole header reads, the section is for it alone."),
    Table("Precedence", "Rank", {
        "First": "a section for it alone, by name or UUID",
        "Second": "a list that has its name or UUID",
        "Third": "the pattern with the most characters other than `*` and `?`",
        "Between equals": "a name beats a UUID or `dom0`. Failing that, `bypass` loses, or else "
        "the later line wins",
    }, "This decides among sections that set one key for one guest or bridge.", literal=False),
    Table("Errors", "Error", {
        "A bad line": f"up to {MAX_ERRORS} are named. A header is bad if it is a lone id other "
        "than 0, or has another kind, no name, or a stray quote or bracket",
        "A refusal": "Xen or a module refuses a line for the host, or in a section for one name "
        "or for `0`. Earlier writes are undone, and no bridge has entered `bypass`",
    }, "Nothing changes. The last good file stays in force, for new guests too; at boot, the host "
    "keeps its defaults.", literal=False),
    Table("Warnings", "Case", {
        "`bypass` for a pattern": "not applied: it needs each bridge's name",
        "`web[12]`, an id in a list, or a name that no bridge can have": "not applied to that, "
        "but to the rest of a list",
        "Braces, as in `web{1,2}`": "not applied to any of the header",
        '`web db`, `web.*` or `"web*"`': "waits for that very name, though a list or a pattern "
        "would fit a guest",
        "A name that fits several in other cases": "waits",
        "A header that is also a guest's name": "applied to that guest alone",
        "Equals that disagree": "one wins, as above",
        "A refusal under a pattern, a list, a UUID or `dom0`": "skipped for that guest or bridge, "
        "and tried again as guests and bridges change",
        "A refusal for a later guest, in its own section": "it gets none of that section",
        "A fast path that was built off": "a line that `xenio set` would refuse is left out",
        "A module that is Debian's, or not loaded": "its lines wait for xenio's",
    }, "The rest of the file applies. `xenio apply --check` finds only the first three.",
    literal=False),
    Table("Removing a line", "Line for", {
        "The host": "back to what it was before, such as a value from Xen's command line",
        "A domain": "back to `default`",
        "A bridge": "back to the default for new bridges. This ends a `bypass`, as does renaming "
        "the bridge",
    }, "At the next reload, another section that fits takes over. Failing that, the setting goes "
    "back, unless something else has set it since.", literal=False),
]  # fmt: skip
