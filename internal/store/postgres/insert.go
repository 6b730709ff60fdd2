package postgres

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/guardian/guardian/pkg/auditchain"
)

const appendRecords = `SELECT guardian.append_records($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`

// Insert adds the records in one statement.
func (db *DB) Insert(ctx context.Context, tx *sql.Tx, records []auditchain.Record) (inserted []string, err error) {
	if tx != nil {
		return insertIn(ctx, tx, records)
	}
	conn, err := db.write.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	err = conn.Raw(func(driver any) (err error) {
		inserted, err = insertRaw(ctx, driver.(*stdlib.Conn).Conn(), records)
		return err
	})
	return inserted, err
}

func insertIn(ctx context.Context, tx *sql.Tx, records []auditchain.Record) (inserted []string, err error) {
	rows, err := tx.QueryContext(ctx, appendRecords, columns(records)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var session string
		if err := rows.Scan(&session); err != nil {
			return nil, err
		}
		inserted = append(inserted, session)
	}
	return inserted, rows.Err()
}

// insertRaw is the path of nearly every step. It spares the goroutine that
// database/sql starts for a query, and many copies of each record.
func insertRaw(ctx context.Context, conn *pgx.Conn, records []auditchain.Record) ([]string, error) {
	in, err := inserterOf(ctx, conn.PgConn())
	if err != nil {
		return nil, err
	}
	params, err := in.encode(conn.TypeMap(), records)
	if err != nil {
		return nil, err
	}
	var reader *pgconn.ResultReader
	if in.statement != nil {
		reader = conn.PgConn().ExecStatement(ctx, in.statement, params, binary, nil)
	} else {
		reader = conn.PgConn().ExecParams(ctx, appendRecords, params, columnTypes, binary, nil)
	}
	inserted := make([]string, 0, len(records))
	for reader.NextRow() {
		inserted = append(inserted, string(reader.Values()[0]))
	}
	// Close returns only once the server is ready again, which is after the commit.
	_, err = reader.Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == noSuchStatement {
		in.statement = nil // so there is a pooler after all
	}
	return inserted, err
}

const noSuchStatement = "26000"

// An inserter is what a connection keeps from one batch to the next.
type inserter struct {
	statement *pgconn.StatementDescription // nil behind a pooler
	buffer    []byte
}

// inserterOf prepares the statement, which saves the server a quarter of its work on a
// lone record, if the server's session is the connection's own. A pooler gives itself
// away by greeting its clients with a process id that it has made up.
func inserterOf(ctx context.Context, conn *pgconn.PgConn) (*inserter, error) {
	const name = "guardian_append"
	if in, ok := conn.CustomData()[name].(*inserter); ok {
		return in, nil
	}
	in := new(inserter)
	backend := conn.ExecParams(ctx, `SELECT pg_catalog.pg_backend_pid()`, nil, nil, nil, nil).Read()
	err := backend.Err
	if err == nil && string(backend.Rows[0][0]) == strconv.FormatUint(uint64(conn.PID()), 10) {
		in.statement, err = conn.Prepare(ctx, name, appendRecords, columnTypes)
	}
	if err != nil {
		return nil, err
	}
	conn.CustomData()[name] = in
	return in, nil
}

// maxBuffer is the most memory that a connection keeps.
const maxBuffer = 256 << 10

// encode returns the parameters of appendRecords, which hold until its next call.
func (in *inserter) encode(types *pgtype.Map, records []auditchain.Record) (params [][]byte, err error) {
	size := 512
	for i := range records {
		r := &records[i]
		size += 256 + len(r.SessionID) + len(r.RequestID) + len(r.Receipt) + len(r.Entry) + len(r.Change) + len(r.Payload)
	}
	buffer := slices.Grow(in.buffer, size)
	if size <= maxBuffer {
		in.buffer = buffer
	}
	params = make([][]byte, len(columnTypes))
	for i, column := range columns(records) {
		if params[i], err = types.Encode(columnTypes[i], pgx.BinaryFormatCode, column, buffer); err != nil {
			return nil, err
		}
		buffer = params[i][len(params[i]):]
	}
	return params, nil
}

var binary = []int16{pgx.BinaryFormatCode}

var columnTypes = append(
	[]uint32{pgtype.TextArrayOID, pgtype.Int8ArrayOID, pgtype.TimestamptzArrayOID, pgtype.TextArrayOID},
	slices.Repeat([]uint32{pgtype.ByteaArrayOID}, blobColumns)...)

const blobColumns = 8

func columns(records []auditchain.Record) []any {
	n := len(records)
	sessions, seqs, times := make(pgtype.FlatArray[string], n), make(pgtype.FlatArray[int64], n), make(pgtype.FlatArray[time.Time], n)
	requests, blobs := make(pgtype.FlatArray[pgtype.Text], n), make(pgtype.FlatArray[[]byte], blobColumns*n)
	for i := range records {
		r := &records[i]
		sessions[i], seqs[i], times[i], requests[i] = r.SessionID, r.Seq, r.Time, pgtype.Text{String: r.RequestID, Valid: r.RequestID != ""}
		for column, blob := range [blobColumns][]byte{
			r.NonceDigest.Bytes(), r.Previous.Bytes(), r.ChainHash.Bytes(), r.Hash.Bytes(), r.Receipt, r.Entry, r.Change, r.Payload,
		} {
			blobs[column*n+i] = blob
		}
	}
	columns := []any{sessions, seqs, times, requests}
	for column := range slices.Chunk(blobs, n) {
		columns = append(columns, column)
	}
	return columns
}
