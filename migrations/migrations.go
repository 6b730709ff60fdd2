// Package migrations holds the SQL that builds Guardian's schema, in a folder
// for each database. Guardian applies it itself; see `guardian migrate`.
package migrations

import "embed"

// Files holds postgres/NNNN_name.sql and sqlite/NNNN_name.sql. The two folders
// have the same numbers, from 1 and with no gap.
//
//go:embed postgres/*.sql sqlite/*.sql
var Files embed.FS
