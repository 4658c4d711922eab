"""A CPU rasteriser that draws MuJoCo's fixed-function picture of an `mjvScene`, with no GL library.

`_renderer` reads a scene (`_scene`), updates what cameras share (`_world`) and has a `_view` draw it. Kernels run in
this order: `_coverage`, `_fragments.collect`, `_lighting`, `_fragments.paint`, `_darkening`, `_tiles`. Before
`_darkening`, `_shadows` has run `_coverage` for the sun. A change to any pixel is a new observation condition, and
needs a new version in the protocol ID.
"""

from simwire_node.render.raster._renderer import RasterRenderer, warm_up, why_not_drawable

__all__ = ["RasterRenderer", "warm_up", "why_not_drawable"]
