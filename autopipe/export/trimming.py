"""Trim the steps that an export copies to what its pipeline uses.

Methods that nothing calls go. A switch that all of a step's instances set alike becomes its value, as does an
argument that all calls agree on, and the branches that this rules out go too.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeGuard

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, is_classifier
from sklearn.pipeline import Pipeline

from autopipe.export.classes import drop_parameters, shorten_class
from autopipe.export.folding import Known, assigned_names, fold, parsed
from autopipe.export.syntax import Mentions, mentions, read_definition, write_definition

_ROW_VALUES = ("sample_weight", "groups")
_CALLED_BY_LIBRARIES = ("__init__", "fit", "fit_transform", "transform", "predict", "score", "get_params", "set_params")
_ONLY_FOR_CLASSES = ("predict_proba", "decision_function", "classes_")
_REWRITTEN = ("take", "fit_rows", "fit_params", "checked_rows", "relative_weights")  # folding knows their arguments


@dataclass
class Trimmer:
    """Trims `sources`, our definitions by name, whose live objects are `values`."""

    sources: Mapping[str, str]
    values: Mapping[str, object]
    estimators: list[BaseEstimator]  # those in the pipeline
    roots: set[str]  # the names that the export's own code uses
    root_attributes: set[str]
    has_row_values: bool  # weights or groups reach some step
    show: Callable[[object], str]  # prints a value

    def run(self) -> tuple[dict[str, str], dict[type, set[str]]]:
        """Give the definitions that are left, in their order, and the parameters that each class has lost."""
        # A class that another step creates may get any parameters. That shows only once the rest is trimmed.
        self._created: set[str] = set()
        while True:
            self._trees = {name: read_definition(source) for name, source in self.sources.items()}
            self._known: dict[str, Known] = {}
            self._settled: dict[ast.AST, Mentions] = {}  # the parts that folding has finished with
            self._find_used()
            while self._fold_methods() | self._fold_functions():
                self._find_used()
            if not any(self._known.get(name) for name in self._lineage(self._named_classes)):
                break
            self._created |= self._lineage(self._named_classes)

        kept = {name: tree for name, tree in self._trees.items() if name in self._names}
        classes = {name: tree for name, tree in kept.items() if isinstance(tree, ast.ClassDef)}
        for tree in classes.values():
            tree.body = self._running_body(tree)
        lost = {self._class(name): self._drop_switches(tree, classes) for name, tree in classes.items()}
        for tree in classes.values():
            shorten_class(tree, classes, self.values, needed=self.roots | self._named_classes)
        names = self._closure(kept)
        return {name: write_definition(tree) for name, tree in kept.items() if name in names}, lost

    def _class(self, name: str) -> type:
        cls = self.values[name]
        assert isinstance(cls, type)
        return cls

    def _lineage(self, names: set[str]) -> set[str]:
        """List these classes and their bases."""
        return {base.__name__ for name in names for base in self._class(name).__mro__}

    def _drop_switches(self, tree: ast.ClassDef, classes: Mapping[str, ast.ClassDef]) -> set[str]:
        """Take out the parameters that no method reads any more, since their values stand in their place."""
        cls = self._class(tree.name)
        related = [
            classes[name] for name in classes if cls in self._class(name).__mro__ or self._class(name) in cls.__mro__
        ]
        methods = [method for other in related for method in _methods(other) if method.name != "__init__"]
        still_read = {node.attr for method in methods for node in ast.walk(method) if _is_on_self(node)}
        switches = {text.removeprefix("self.") for text in self._known.get(tree.name, ())} - still_read
        drop_parameters(tree, switches)
        return switches

    def _closure(self, trees: Mapping[str, ast.stmt]) -> set[str]:
        names = [name for name in self.roots if name in trees]
        for name in names:  # which grows by what each needs
            names += (trees.keys() & mentions(trees[name]).names) - set(names)
        return set(names)

    def _running_body(self, tree: ast.ClassDef) -> list[ast.stmt]:
        unused = [method for method in _methods(tree) if (tree.name, method.name) not in self._methods]
        return [node for node in tree.body if node not in unused]

    def _find_used(self) -> None:
        """Find the definitions and methods that can run, starting from the roots."""
        self._names: set[str] = set()
        self._methods: set[tuple[str, str]] = set()
        self._named_classes: set[str] = set()  # by other steps' code
        names, attributes, before = set(self.roots), set(self.root_attributes), None
        while before != (size := (len(names), len(attributes), len(self._methods))):
            before = size
            for name in (names & self._trees.keys()) - self._names:
                self._names.add(name)
                tree = self._trees[name]
                parts = [tree]
                if isinstance(tree, ast.ClassDef):
                    names.update(base.id for base in tree.bases if isinstance(base, ast.Name))
                    parts = [node for node in tree.body if not isinstance(node, ast.FunctionDef)]
                for part in parts:
                    self._note(part, names, attributes)
            for name in names & (self.roots | self._named_classes) & self._trees.keys():
                for owner, method in self._methods_of(name, attributes):
                    if (owner, method.name) not in self._methods:
                        self._methods.add((owner, method.name))
                        self._note(method, names, attributes)

    def _note(self, tree: ast.AST, names: set[str], attributes: set[str]) -> None:
        found = self._mentions(tree)
        names.update(found.names)
        attributes |= found.attributes
        self._named_classes |= {name for name in found.names if isinstance(self._trees.get(name), ast.ClassDef)}

    def _mentions(self, tree: ast.AST) -> Mentions:
        return self._settled.get(tree) or mentions(tree)

    def _fold(self, function: ast.FunctionDef, known: Known) -> bool:
        """Simplify a function as far as it goes, and tell whether that changed it."""
        n_changes = 0
        while fold(function, known):
            n_changes += 1
        self._settled[function] = mentions(function)
        return n_changes > 0

    def _methods_of(self, name: str, attributes: set[str]) -> Iterator[tuple[str, ast.FunctionDef]]:
        """Yield the methods of ours, with their classes, that an instance of a class may run."""
        cls = self.values[name]
        if not isinstance(cls, type):
            return
        wanted = attributes | {*_CALLED_BY_LIBRARIES}
        instances = [each for each in self.estimators if type(each) is cls]
        wanted |= {method for method in _ONLY_FOR_CLASSES if any(map(is_classifier, instances))}
        for method in _ONLY_FOR_CLASSES if instances else ():
            if not any(is_classifier(each) and (method == "classes_" or hasattr(each, method)) for each in instances):
                wanted.discard(method)
        if not issubclass(cls, ClassifierMixin | RegressorMixin | TransformerMixin):  # then its tags say what it is
            wanted.add("__sklearn_tags__")
        for owner in cls.__mro__:
            tree = self._trees.get(owner.__name__) if self.values.get(owner.__name__) is owner else None
            methods = {method.name: method for method in _methods(tree)} if isinstance(tree, ast.ClassDef) else {}
            found = wanted & vars(owner).keys()
            yield from ((owner.__name__, methods[method]) for method in found & methods.keys())
            calls_super = {
                method for method in found & methods.keys() if "super" in self._mentions(methods[method]).names
            }
            wanted -= found - calls_super

    def _fold_methods(self) -> bool:
        has_changed = False
        for name, tree in self._trees.items():
            if name not in self._names or not isinstance(tree, ast.ClassDef):
                continue
            if name not in self._known:
                self._known[name] = {} if name in self._created else self._known_of(self._class(name))
            known = dict(self._known[name])
            for method in _methods(tree):
                if (name, method.name) in self._methods and method.name != "__init__" and method not in self._settled:
                    has_changed |= self._fold(method, known | self._absent_row_values(method))
        return has_changed

    def _absent_row_values(self, method: ast.FunctionDef) -> dict[str, ast.expr]:
        """Take the weights and groups out of a method, if there are none."""
        if self.has_row_values:
            return {}
        # They are only ever assigned again from themselves, or by a step that makes weights.
        absent = [argument.arg for argument in method.args.args if argument.arg in _ROW_VALUES]
        while method.args.defaults and method.args.args[-1].arg in absent:
            method.args.args.pop()
            method.args.defaults.pop()
        return dict.fromkeys(absent, ast.Constant(None))

    def _known_of(self, cls: type) -> Known:
        """Find the switches and the facts that are the same for all instances of a class."""
        instances = [each for each in self.estimators if cls in type(each).__mro__]
        facts = defaultdict(list)
        for each in instances:
            params = each.get_params(deep=False)
            for parameter, value in params.items():
                # One whose name is in a string may be looked up by it.
                if _is_switch(each, parameter, value) and not any(f'"{parameter}"' in s for s in self.sources.values()):
                    facts[f"self.{parameter}"].append(value)
            facts["is_classifier(self)"].append(is_classifier(each))
            if hasattr(params.get("estimator"), "get_params"):
                facts["is_classifier(self.estimator)"].append(is_classifier(each.estimator))
        known = {}
        for text, values in facts.items():
            if len(values) == len(instances) and len(set(map(repr, values))) == 1:
                known[text] = parsed(self.show(values[0]))
                vars(known[text])["is_true"] = bool(values[0])
        return known

    def _fold_functions(self) -> bool:
        """Take each argument that all calls agree on out of a function, and out of those calls."""
        calls, references = defaultdict(list), Counter[str]()
        for found in map(self._mentions, self._running_parts()):
            references.update(found.names)
            for call in found.calls:
                calls[vars(call.func)["id"]].append(call)
        has_changed = False
        for name, tree in self._trees.items():
            if name in self._names and isinstance(tree, ast.FunctionDef):
                is_only_called = name not in self.roots and references[name] == len(calls[name])
                known = _agreed_arguments(tree, calls[name]) if is_only_called and name not in _REWRITTEN else {}
                if known or tree not in self._settled:
                    has_changed |= self._fold(tree, known) | bool(known)
        return has_changed

    def _running_parts(self) -> Iterator[ast.AST]:
        for name in self._names:
            tree = self._trees[name]
            yield from self._running_body(tree) if isinstance(tree, ast.ClassDef) else [tree]


def _methods(tree: ast.ClassDef) -> list[ast.FunctionDef]:
    return [node for node in tree.body if isinstance(node, ast.FunctionDef)]


def _is_on_self(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "self"


def _is_switch(estimator: BaseEstimator, parameter: str, value: object) -> bool:
    """Tell whether a parameter of ours only chooses among ways of working. Numbers stay, for the reader to tune."""
    if not type(estimator).__init__.__module__.startswith("autopipe."):
        return False
    if isinstance(estimator, Pipeline):
        return parameter not in Pipeline([]).get_params()
    return isinstance(value, bool | str | None) or (isinstance(value, tuple | list) and not value)


def _agreed_arguments(function: ast.FunctionDef, calls: list[ast.Call]) -> Known:
    signature = function.args
    if signature.vararg or any(isinstance(a, ast.Starred) for call in calls for a in call.args):
        return {}
    known = {}
    assigned = assigned_names(function)
    for parameter in [*signature.kwonlyargs, *signature.args[::-1]]:
        is_keyword = parameter in signature.kwonlyargs
        group, defaults = (
            (signature.kwonlyargs, signature.kw_defaults) if is_keyword else (signature.args, signature.defaults)
        )
        from_end = group.index(parameter) - len(group)
        default = defaults[from_end] if -from_end <= len(defaults) else None
        position = slice(0) if is_keyword else slice(group.index(parameter), group.index(parameter) + 1)
        given = [
            [*c.args[position], *(k.value for k in c.keywords if k.arg == parameter.arg), default][0] for c in calls
        ]
        texts = {ast.unparse(value) if isinstance(value, ast.Constant) else "" for value in given}
        if texts in ({"None"}, {"True"}, {"False"}) and parameter.arg not in assigned:
            known[parameter.arg] = parsed(texts.pop())
            if -from_end <= len(defaults):
                del defaults[from_end]
            group.remove(parameter)
            for call in calls:
                del call.args[position]
                call.keywords = [keyword for keyword in call.keywords if keyword.arg != parameter.arg]
    return known
