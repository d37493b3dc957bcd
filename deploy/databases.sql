-- Apart, because each keeps its migrations in a table of the same name.
CREATE DATABASE mlflow;
CREATE DATABASE prefect;
