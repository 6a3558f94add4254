"""The ``.flowsim`` file.

``saved`` is what a file holds, and ``archive`` the ZIP around it. ``values`` turns objects into JSON and arrays and
back. ``kinds`` lists the classes that may be stored, and ``upgrade`` brings older files up to date.
``disclosure`` keeps small counts out of a file, and ``xgboost_check`` finds trees that are misread.
"""
