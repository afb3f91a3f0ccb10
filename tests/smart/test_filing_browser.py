"""Filing a figure, another, and the first again, in Chromium."""

from playwright.sync_api import expect

from tests.smart.test_browser import FILE, demo_server


def test_the_chart_ends_with_the_figure_that_was_last_confirmed(page, tmp_path):
    with demo_server(tmp_path) as demo:
        page.goto(f"{demo.origin}/#arjun")
        page.get_by_role("button", name="File the risk of 30.0%").click()
        expect(page.locator("#filed li")).to_contain_text(["30.0%"])
        page.get_by_role("button", name="Check the inputs").first.click()
        app = page.frame_locator("iframe")
        earlier = "30.0%"
        for typed, figure in (("164.3", "34.2%"), ("143.5", "29.2%"), ("164.3", "34.2%")):
            app.get_by_role("textbox", name="Systolic pressure").first.fill(typed)
            expect(app.locator("#figure b")).to_have_text(figure)
            app.get_by_role("button", name=FILE).dblclick()
            expect(app.locator("#filed li").first).to_contain_text(f"in place of today's {earlier}")
            earlier = figure
            page.wait_for_timeout(700)  # the button takes a quicker click for a double one
        page.get_by_role("button", name="Back to the chart").click()
        expect(page.locator("#filed li")).to_contain_text(["34.2% (amended)"])
        [score] = demo.filed()
        [coded] = [each for each in demo.filed("Observation") if "identifier" in each]
    assert (score["prediction"][0]["probabilityDecimal"], score["meta"]["versionId"]) == (34.2, "4")
    assert (coded["valueQuantity"]["value"], coded["meta"]["versionId"]) == (34.2, "3")
