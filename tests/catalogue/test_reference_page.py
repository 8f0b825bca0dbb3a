from docs.write_catalogue import PAGE_PATH, render_page


def test_the_reference_page_is_up_to_date():
    assert PAGE_PATH.read_text(encoding="utf-8") == render_page(), "Run: python -m docs.write_catalogue"
