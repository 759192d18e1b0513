import psutil


def processes_using(scratch):
    return [
        process.info["cmdline"]
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get("YAOKI_HOME", "").startswith(str(scratch))
    ]


def left_behind(scratch):
    return [*scratch.glob("yaoki-*"), *processes_using(scratch)]
