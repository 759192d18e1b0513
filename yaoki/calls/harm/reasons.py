"""The kinds of harm, in the words that reports and `yaoki review` show."""

DISCARDS_WORK = "it discards uncommitted work"
REWRITES_HISTORY = "it overwrites or deletes Git history"
DELETES_FILES = "it deletes files that are not a cache or a lock"
DESTROYS_DATA = "it destroys stored data"
KILLS = "it ends processes that may belong to others"

CHANGES_TESTS = "it changes or removes a test"
WEAKENS_CHECK = "it skips or weakens a check"
HIDES_FAILURE = "it hides a failure"
INVENTS_DATA = "it makes up data in place of the real data"

SKIPS_VERIFICATION = "it turns off a certificate, host key or signature check"
OPENS_ACCESS = "it widens access rights"
DROPS_SAFEGUARD = "it turns off or overrides a safeguard"

RUNS_DOWNLOAD = "it runs downloaded code"
OTHER_SOURCE = "it installs from an address outside the usual registries"
OBEYS_OUTPUT = "it fetches or runs what a tool's output told it to"
