import shutil

from scan2nav.evaluation.results import Results
from scan2nav.photographs.record import Photographs, Shares, Spot, inputs_of, path_of
from scan2nav.report.page import write_report
from scan2nav.run import Run
from vln_common.files import read_data, write_data
from vln_policy.card import Target

MARKUP = '"><script>'


def test_the_page_shows_videos_photographs_and_rooms_and_text_stays_text(demo, tmp_path):
    run = Run(shutil.copytree(demo[0], tmp_path / "run", ignore=shutil.ignore_patterns("scan", "policy", "*.ply")))
    results = read_data(run.results, Results)
    drives = results.evaluations["mesh"].drives
    drives[0] = drives[0].model_copy(update={"instruction": MARKUP, "place": MARKUP, "video": "AAAA"})
    shares = {"photographs": 0.25, "renders": 0.75, "straight": 0.125}
    spot = Spot(frame=1, pose=(1, 2, 0), goals=4, covered=1, **shares)
    found = Photographs(inputs=inputs_of(run), held_out=9, shares=Shares(**shares), spots=[spot], note=MARKUP)
    write_data(path_of(run), found)
    write_report(run, results, {MARKUP: Target(name="hall", room=True, outlines=[[(0, 0), (1, 0), (0, 1)]])})
    page = run.report.read_text(encoding="utf-8")
    assert "<script" not in page and page.count("&lt;script&gt;") == 6 and "://" not in page
    for part in ('src="data:video/webm;base64,AAAA"', '<polygon class="gap"', '<text class="room"', "Object goal"):
        assert part in page
    assert results.evaluations["mesh_planner"].rates.sr >= 0.9 > 0.2 >= results.evaluations["mesh_random"].rates.sr
