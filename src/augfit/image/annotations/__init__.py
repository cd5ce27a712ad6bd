"""How masks, boxes, polygons and keypoints follow an image's warps."""
