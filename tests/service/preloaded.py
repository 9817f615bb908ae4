"""What forking.py's server does once, so that no forked process need do it. It must leave no thread running."""

import gc
import importlib
import pkgutil

import filterd
from filterd import api

for module in pkgutil.walk_packages(filterd.__path__, "filterd."):
    importlib.import_module(module.name)
api.Engine(api.train([api.Profile("grain", api.Settings(keywords=("wheat",), rule="NOT rye"))])).warm_up()
gc.freeze()  # a collection would make each process copy the pages that it shares
