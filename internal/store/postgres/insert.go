package postgres

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

// InsertIn adds a record in a transaction, and reports whether it met no conflict.
func (*DB) InsertIn(ctx context.Context, tx *sql.Tx, r auditchain.Record, p *mark.Precondition) (bool, error) {
	var session sql.NullString
	err := tx.QueryRowContext(ctx, appendOne.sql, append(fields(&r), requirements(p)...)...).Scan(&session)
	return session.Valid, asChanged(err)
}

// Insert commits the records in one statement. It goes beneath database/sql, which
// would start a goroutine for the query, and copy each record many times.
func (db *DB) Insert(ctx context.Context, records []auditchain.Record, p *mark.Precondition) (inserted []string, err error) {
	conn, err := db.write.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	err = conn.Raw(func(driver any) error {
		in, err := inserterOf(ctx, driver.(*stdlib.Conn).Conn())
		if err == nil {
			inserted, err = in.insert(ctx, records, p)
		}
		return err
	})
	return inserted, asChanged(err)
}

// An inserter is what a connection keeps from one batch to the next.
type inserter struct {
	conn     *pgx.Conn
	prepared map[*call]*pgconn.StatementDescription // empty behind a pooler
	buffer   []byte
}

// inserterOf prepares the calls, which spares the server parsing and planning them, if
// its session is the connection's own. A pooler gives itself away by greeting its
// clients with a process id that it has made up.
func inserterOf(ctx context.Context, conn *pgx.Conn) (*inserter, error) {
	raw := conn.PgConn()
	if in, ok := raw.CustomData()["inserter"].(*inserter); ok {
		return in, nil
	}
	backend := raw.ExecParams(ctx, `SELECT pg_catalog.pg_backend_pid()`, nil, nil, nil, nil).Read()
	if backend.Err != nil {
		return nil, backend.Err
	}
	in := &inserter{conn: conn, prepared: map[*call]*pgconn.StatementDescription{}}
	raw.CustomData()["inserter"] = in
	if string(backend.Rows[0][0]) != strconv.FormatUint(uint64(raw.PID()), 10) {
		return in, nil
	}
	for _, c := range []*call{appendOne, appendMany} {
		statement, err := raw.Prepare(ctx, c.name, c.sql, c.types)
		if err != nil {
			return nil, err
		}
		in.prepared[c] = statement
	}
	return in, nil
}

const noSuchStatement = "26000"

var binary = []int16{pgx.BinaryFormatCode}

func (in *inserter) insert(ctx context.Context, records []auditchain.Record, p *mark.Precondition) ([]string, error) {
	c, args := callFor(records)
	params, err := in.encode(c, append(args, requirements(p)...), sizeOf(records))
	if err != nil {
		return nil, err
	}
	var reader *pgconn.ResultReader
	if statement := in.prepared[c]; statement != nil {
		reader = in.conn.PgConn().ExecStatement(ctx, statement, params, binary, nil)
	} else {
		reader = in.conn.PgConn().ExecParams(ctx, c.sql, params, c.types, binary, nil)
	}
	inserted := make([]string, 0, len(records))
	for reader.NextRow() {
		if session := reader.Values()[0]; session != nil {
			inserted = append(inserted, string(session))
		}
	}
	// Close returns only once the server is ready again, which is after the commit.
	_, err = reader.Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == noSuchStatement {
		clear(in.prepared) // so there is a pooler after all
	}
	return inserted, err
}

// maxBuffer is the most memory that a connection keeps.
const maxBuffer = 256 << 10

// encode returns parameters of about size bytes, which hold until its next call.
func (in *inserter) encode(c *call, args []any, size int) (params [][]byte, err error) {
	buffer := slices.Grow(in.buffer, size)
	if size <= maxBuffer {
		in.buffer = buffer
	}
	params = make([][]byte, len(args))
	for i, arg := range args {
		if params[i], err = in.conn.TypeMap().Encode(c.types[i], pgx.BinaryFormatCode, arg, buffer); err != nil {
			return nil, err
		} else if params[i] != nil {
			buffer = params[i][len(params[i]):]
		}
	}
	return params, nil
}
