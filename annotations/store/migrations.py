"""The database's schema, as the numbered steps that build it.

Step N takes a workspace from format N - 1 to format N. A released step never changes. To change the
schema, append a step, and add a sample of the new format to tests/stored/.
"""

_FORMAT_1 = (
    "CREATE TABLE scenes (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, facts TEXT NOT NULL)",
    """CREATE TABLE operations (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        scene TEXT NOT NULL REFERENCES scenes ON DELETE CASCADE,
        key TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, author TEXT NOT NULL, time TEXT NOT NULL,
        origin TEXT NOT NULL, client TEXT NOT NULL, target INTEGER
    )""",
    "CREATE INDEX operations_by_scene ON operations (scene, id)",
    """CREATE TABLE changes (
        operation INTEGER NOT NULL REFERENCES operations ON DELETE CASCADE,
        item TEXT NOT NULL, status TEXT NOT NULL, outline BLOB NOT NULL, score REAL, tags TEXT,
        PRIMARY KEY (operation, item)
    ) WITHOUT ROWID""",
    "CREATE INDEX changes_by_item ON changes (item, operation)",
    """CREATE TRIGGER operations_stay BEFORE UPDATE ON operations
        BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END""",
    """CREATE TRIGGER changes_stay BEFORE UPDATE ON changes
        BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END""",
    """CREATE TABLE models (
        id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, parent TEXT, added TEXT NOT NULL,
        deleted INTEGER NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE current_models (
        position INTEGER PRIMARY KEY, architecture TEXT NOT NULL, model TEXT NOT NULL
    )""",
)

_FORMAT_2 = (
    # When it went into the bin; NULL while it is in use.
    "ALTER TABLE scenes ADD COLUMN removed TEXT",
    "ALTER TABLE models ADD COLUMN removed TEXT",
    # Outlasts a rename and a deletion, so that no version's number is given twice.
    "ALTER TABLE models ADD COLUMN first_name TEXT",
    "UPDATE models SET first_name = name",
    # JSON: the footprint of each scene where the model is current, by id. NULL means everywhere.
    "ALTER TABLE current_models ADD COLUMN scope TEXT",
    # A retrained version keeps the scenes that it has now. Distant new ones get the shipped model.
    """UPDATE current_models
        SET scope = (SELECT json_group_object(id, json_extract(facts, '$.footprint')) FROM scenes)
        WHERE model IN (SELECT id FROM models WHERE parent IS NOT NULL)""",
    # `shapes` is `Buildings.to_bytes`, and `tags` a JSON list of each shape's attributes.
    """CREATE TABLE reference_layers (
        id TEXT PRIMARY KEY, scene TEXT NOT NULL REFERENCES scenes ON DELETE CASCADE,
        name TEXT NOT NULL, buildings INTEGER NOT NULL, credit TEXT NOT NULL, removed TEXT,
        shapes BLOB NOT NULL, tags TEXT NOT NULL
    )""",
    # Of a scene with a reference layer or with an earlier scene. `verdicts` is `Verdicts.to_bytes`.
    """CREATE TABLE comparisons (
        id TEXT PRIMARY KEY, scene TEXT NOT NULL REFERENCES scenes ON DELETE CASCADE,
        reference TEXT REFERENCES reference_layers ON DELETE CASCADE,
        earlier_scene TEXT REFERENCES scenes ON DELETE CASCADE,
        model TEXT NOT NULL, added TEXT NOT NULL, verdicts BLOB NOT NULL
    )""",
    """CREATE TABLE decisions (
        comparison TEXT NOT NULL REFERENCES comparisons ON DELETE CASCADE,
        position INTEGER NOT NULL, decision TEXT NOT NULL, author TEXT NOT NULL, time TEXT NOT NULL,
        PRIMARY KEY (comparison, position)
    ) WITHOUT ROWID""",
    # `scenes` is a JSON list of ids. `area` is WKB and `tasks` JSON, in longitude and latitude.
    """CREATE TABLE projects (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, organiser TEXT NOT NULL,
        instructions TEXT NOT NULL, scenes TEXT NOT NULL, area BLOB, tasks TEXT NOT NULL,
        removed TEXT
    )""",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (_FORMAT_1, _FORMAT_2)
WORKSPACE_FORMAT = len(MIGRATIONS)
