"""Opens a report in headless Chromium, and says what a reader would meet."""

import html
import json
import re
import shutil
import subprocess

import pytest

# The report's own policy blocks every load and script, and the browser tells this probe of each attempt.
PROBE = """<script nonce="probe">
const attempts = [];
document.addEventListener("securitypolicyviolation", event => attempts.push(event.blockedURI));
window.addEventListener("load", () => setTimeout(() => {
  const overlaps = [], cut = [];
  for (const chart of document.querySelectorAll(".chart > svg")) {
    const frame = chart.getBoundingClientRect();
    const labels = [...chart.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
    labels.forEach(([text, a], index) => {
      if (a.left < frame.left - 2 || a.right > frame.right + 2 || a.top < frame.top - 2 || a.bottom > frame.bottom + 2)
        cut.push(text);
      for (const [other, b] of labels.slice(0, index))
        if (a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom)
          overlaps.push([text, other]);
    });
  }
  const all = selector => [...document.querySelectorAll(selector)];
  const name = element => (element.closest("figure") || element).innerText.slice(0, 60);
  document.body.textContent = JSON.stringify({
    attempts, overlaps, cut,
    wide: all("html, .table").filter(box => box.scrollWidth > box.clientWidth + 1).map(name),
    empty: all("h2:last-child, h3:last-child, h3:has(+ h3), tbody:not(:has(td))").map(name),
    blank: all(".chart > svg").filter(chart => !chart.querySelector("[clip-path], image")).map(name),
    charts: all(".chart > svg").length,
    text: document.body.innerText,
  });
}, 100));
</script>"""
FAULTS = ("attempts", "overlaps", "cut", "wide", "empty", "blank")


def _open(page, folder, *options):
    """What Chromium prints for the text of a ``page``."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        pytest.skip("Chromium is not installed")
    probed = folder / "probed.html"
    probed.write_text(page, encoding="utf-8")
    command = [browser, "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={folder / 'profile'}"]
    command += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
    command += [*options, probed.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout


def inspect(report, folder):
    """The page's ``text``, its number of ``charts``, and a list for each of ``FAULTS``."""
    page = report.read_text(encoding="utf-8").replace(
        "default-src 'none';", "default-src 'none'; script-src 'nonce-probe';"
    )
    page = page.replace("<title>", PROBE + "<title>", 1)
    dom = _open(page, folder, "--window-size=1280,900", "--virtual-time-budget=2000", "--dump-dom")
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def printed_sheets(page, folder, paper):
    """How many sheets of some ``paper`` the text of a ``page`` takes."""
    _open(page.replace("@page {", f"@page {{ size: {paper};"), folder, f"--print-to-pdf={folder / 'printed.pdf'}")
    return len(re.findall(rb"/Type\s*/Page\b", (folder / "printed.pdf").read_bytes()))
