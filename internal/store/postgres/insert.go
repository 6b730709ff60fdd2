package postgres

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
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
// database/sql starts for a query, and copies each record once, not many times.
func insertRaw(ctx context.Context, conn *pgx.Conn, records []auditchain.Record) ([]string, error) {
	size := 512
	for i := range records {
		r := &records[i]
		size += 256 + len(r.SessionID) + len(r.RequestID) + len(r.Receipt) + len(r.Entry) + len(r.Change) + len(r.Payload)
	}
	buffer, params := make([]byte, 0, size), make([][]byte, len(columnTypes))
	for i, column := range columns(records) {
		var err error
		if params[i], err = conn.TypeMap().Encode(columnTypes[i], pgx.BinaryFormatCode, column, buffer); err != nil {
			return nil, err
		}
		buffer = params[i][len(params[i]):]
	}
	// Read returns only once the server is ready again, which is after the commit.
	result := conn.PgConn().ExecParams(ctx, appendRecords, params, columnTypes, []int16{pgx.BinaryFormatCode}, nil).Read()
	inserted := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		inserted[i] = string(row[0])
	}
	return inserted, result.Err
}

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
