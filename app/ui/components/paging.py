"""Long lists, a page at a time."""

import math
from collections.abc import Callable
from typing import TypeVar

import streamlit as st

Item = TypeVar("Item")


def search(items: list[Item], text_of: Callable[[Item], str], typed: str | None) -> list[Item]:
    """The items whose text holds every typed word, in any case."""
    words = (typed or "").casefold().split()
    return [item for item in items if all(word in text_of(item).casefold() for word in words)]


def pick_page(items: list[Item], size: int, key: str, start_at: int = 0) -> list[Item]:
    """Shows page numbers if there are several pages, and returns the chosen page's items.

    It opens on the page of the item with the index `start_at`, and again whenever `key` changes.
    """
    pages = math.ceil(len(items) / size)
    if pages < 2:
        return items
    page = st.pagination(pages, default=start_at // size + 1, key=f"{key}-{pages}")
    return items[(page - 1) * size : page * size]
