"""The light and dark themes, and the parser of the style strings that spans carry."""

from functools import cache

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

# Each colour's value in the dark theme and in the light one.
PALETTE = {
    "paper": ("#11141b", "#fbfaf7"),
    "band": ("#1d2230", "#eceae3"),
    "cursor": ("#27405f", "#cfe2fb"),
    "rule": ("#394158", "#c4c2ba"),
    "muted": ("#8b94ab", "#666b78"),
    "text": ("#dde2ee", "#20242e"),
    "blue": ("#6cb6ff", "#1560bd"),
    "gold": ("#f5bd5a", "#965a00"),
    "violet": ("#c4a1ff", "#7040c0"),
    "good": ("#62d394", "#15753f"),
    "bad": ("#ff8087", "#c0262f"),
}


def _theme(name: str, dark: bool) -> Theme:
    colour = {key: pair[not dark] for key, pair in PALETTE.items()}
    return Theme(
        name,
        primary=colour["blue"],
        secondary=colour["violet"],
        accent=colour["gold"],
        warning=colour["gold"],
        error=colour["bad"],
        success=colour["good"],
        foreground=colour["text"],
        background=colour["paper"],
        surface=colour["band"],
        panel=colour["band"],
        dark=dark,
        variables={"rule": colour["rule"], "muted": colour["muted"], "cursor": colour["cursor"]},
    )


DARK, LIGHT = _theme("rankdeck-dark", dark=True), _theme("rankdeck-light", dark=False)


@cache
def parse_style(spec: str, dark: bool, background: Color) -> Style:
    """Parses a style such as `bold gold on-band`. `blue/60` blends 60% blue into the background. Later words win."""

    def colour(word: str) -> str:
        name, _, strength = word.partition("/")
        paper, full = (Color.parse(PALETTE[key][not dark]) for key in ("paper", name))
        return paper.blend(full, int(strength or 100) / 100).hex

    words = [f"on {background.hex6}"]
    for word in ["text", *spec.split()]:
        if word in ("bold", "italic", "strike", "underline"):
            words.append(word)
        else:
            words.append(f"on {colour(word[3:])}" if word.startswith("on-") else colour(word))
    return Style.parse(" ".join(words))
