"""report.html: a job's results as one page that needs no network and no script."""

from daskweak._cli.report.page import REPORT, write_report

__all__ = ["REPORT", "write_report"]
