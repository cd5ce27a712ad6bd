"""Selects from the templates the imports, functions and classes that a pipeline's source uses."""

import ast
from importlib import resources


def select_definitions(pipeline_source: str, target_name: str) -> str:
    """Return the source of every top-level name that `pipeline_source` needs, directly or indirectly."""
    imports: dict[str, str] = {}
    definitions: dict[str, str] = {}
    for template_name in (target_name, "common"):
        template = resources.files(__package__).joinpath("templates", f"{template_name}.py.txt").read_text("utf-8")
        for node in ast.parse(template).body:
            source = ast.get_source_segment(template, node) or ""
            if isinstance(node, ast.Import | ast.ImportFrom):
                imports[node.names[0].asname or node.names[0].name] = source
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                definitions[node.name] = source
    used_names: set[str] = set()
    pending_sources = [pipeline_source]
    while pending_sources:
        names = {node.id for node in ast.walk(ast.parse(pending_sources.pop())) if isinstance(node, ast.Name)}
        pending_sources += [definitions[name] for name in names - used_names if name in definitions]
        used_names |= names
    import_block = "\n".join(source for name, source in imports.items() if name in used_names)
    return "\n\n\n".join([import_block, *(source for name, source in definitions.items() if name in used_names)])
