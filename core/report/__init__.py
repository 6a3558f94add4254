"""A self-contained HTML page and its charts. It knows no job: each job's own report is in ``jobs/``.

A ``page`` holds ``items``, and fits the first of them to one sheet by their ``heights``. ``text`` formats numbers.
``plot`` (with the axes of ``scales``) and ``maps`` (with the names of ``labels``) describe a ``chart``, which
matplotlib draws when it is needed: on the page, or on a user's axes through ``reported``.
"""
