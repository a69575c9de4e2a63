"""What a user does on the page."""

from typing import Any


def button(page: Any, key: str) -> Any:
    return page.locator(f".st-key-{key} button")


def go_to(page: Any, name: str) -> None:
    page.locator(".st-key-header").get_by_text(name, exact=True).click()


def diagnose(page: Any, text: str) -> None:
    page.get_by_label("现病史").fill(text)
    page.keyboard.press("Control+Enter")


def deeper(page: Any, key: str) -> Any:
    """Opens a view of the evidence, closing any other first."""
    page.keyboard.press("Escape")
    page.get_by_role("dialog").wait_for(state="detached")
    button(page, key).click()
    return page.get_by_role("dialog")
