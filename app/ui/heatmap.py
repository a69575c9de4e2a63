"""The SMS/SAS matrix as a Plotly figure (the paper's Fig. 7)."""

from html import escape

import plotly.graph_objects as go

_COLOURS = [(0.0, "#c2570c"), (0.5, "#f7f7f7"), (1.0, "#0b6bb5")]  # safe for the colour-blind
# SAS has fourteen times as many cells as SMS, each adding little: small values need a tint too.
_SENSITIVE = sorted([*_COLOURS, (0.46, "#f0c3a3"), (0.54, "#a9cbe8")])


def heatmap(
    title: str,
    values: list[list[float]],
    rows: list[str],
    columns: list[str],
    *,
    limit: float | None,
) -> go.Figure:
    """Colours span ±`limit`, or the largest value."""
    # Plotly reads tags and links in labels.
    rows, columns = ([escape(label, quote=False) for label in side] for side in (rows, columns))
    colours = _COLOURS if limit else _SENSITIVE
    limit = limit or max(abs(value) for row in values for value in row) or 1
    hover = [
        [f"{row} ↔ {column} ({'SMS' if u == v else 'SAS'})" for v, column in enumerate(columns)]
        for u, row in enumerate(rows)
    ]
    places = list(range(len(rows)))
    cells = go.Heatmap(
        z=values,
        text=hover,
        hovertemplate="%{text}<br>%{z:.4f}<extra></extra>",
        colorscale=colours,
        zmin=-limit,
        zmax=limit,
        xgap=1,
        ygap=1,
        colorbar={"thickness": 10},
    )
    axis = {"tickvals": places, "fixedrange": True, "showgrid": False, "zeroline": False}
    outlines = [
        {
            "type": "rect",
            "x0": u - 0.5,
            "x1": u + 0.5,
            "y0": u - 0.5,
            "y1": u + 0.5,
            "line": {"width": 1, "color": "#52606d"},
        }
        for u in places
    ]
    layout = {
        "title": {"text": title, "font": {"size": 14}},
        "xaxis": axis | {"ticktext": columns, "tickangle": -50},
        "yaxis": axis | {"ticktext": rows, "autorange": "reversed"},
        "shapes": outlines,
        "height": 470,
        "margin": {"l": 0, "r": 0, "t": 32, "b": 0},
    }
    return go.Figure(cells, layout)
