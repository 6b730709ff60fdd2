# Databases.

- program: dropdb
  effect: destroys-data
  loss: This deletes a database and all its data.
  stop: dropdb shop
  pass: dropdb --help
