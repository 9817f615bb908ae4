"""Building a page as a tree, in which users' text can only ever be text."""

from xml.etree.ElementTree import Element


def element(name: str, *children: Element | str, **attributes: object) -> Element:
    """Make an element. In attribute names, `_` stands for `-`, and a last one is dropped, as in `class_`."""
    node = Element(name, {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + child
        else:
            node.text = (node.text or "") + child
    return node
