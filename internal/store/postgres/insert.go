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

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

// These statements append records, and give the sessions of those that went in. Their
// arguments are the fields of a record, or an array of each, and then the requirements.
const (
	appendOne  = `SELECT guardian.append_record` + appendRest
	appendMany = `SELECT guardian.append_records` + appendRest
	appendRest = `($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		WHERE guardian.require($15, $16, $17, $18, $19, $20) IS NOT FALSE`
)

// InsertIn adds a record in a transaction, and reports whether it met no conflict.
func (*DB) InsertIn(ctx context.Context, tx *sql.Tx, r auditchain.Record, p *mark.Precondition) (bool, error) {
	var session sql.NullString
	err := tx.QueryRowContext(ctx, appendOne, append(fields(&r), requirements(p)...)...).Scan(&session)
	return session.Valid, asChanged(err)
}

// Insert commits the records in one statement. It goes beneath database/sql, which
// would start a goroutine for the query, and copy each record many times.
func (db *DB) Insert(ctx context.Context, records []auditchain.Record, p *mark.Precondition) ([]string, error) {
	conn, err := db.write.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var inserted []string
	err = conn.Raw(func(driver any) (err error) {
		inserted, err = insert(ctx, driver.(*stdlib.Conn).Conn(), records, p)
		return err
	})
	return inserted, asChanged(err)
}

func insert(ctx context.Context, conn *pgx.Conn, records []auditchain.Record, p *mark.Precondition) ([]string, error) {
	mode, err := execMode(ctx, conn)
	if err != nil {
		return nil, err
	}
	query, args := appendOne, fields(&records[0])
	if len(records) > 1 {
		query, args = appendMany, columns(records)
	}
	rows, _ := conn.Query(ctx, query, slices.Concat([]any{mode}, args, requirements(p))...) // rows has the error too
	inserted := make([]string, 0, len(records))
	var session pgtype.Text
	// This returns only once the server is ready again, which is after the commit.
	_, err = pgx.ForEachRow(rows, []any{&session}, func() error {
		if session.Valid {
			inserted = append(inserted, session.String)
		}
		return nil
	})
	if errorCode(err) == noSuchStatement {
		conn.PgConn().CustomData()["mode"] = pgx.QueryExecModeCacheDescribe // there is a pooler after all
	}
	return inserted, err
}

// execMode has statements prepared, which spares the server parsing and planning them, if
// its session is the connection's own. A pooler gives itself away by greeting its
// clients with a process id that it has made up.
func execMode(ctx context.Context, conn *pgx.Conn) (pgx.QueryExecMode, error) {
	data := conn.PgConn().CustomData()
	if mode, known := data["mode"].(pgx.QueryExecMode); known {
		return mode, nil
	}
	var pid int64
	if err := conn.QueryRow(ctx, `SELECT pg_catalog.pg_backend_pid()`).Scan(&pid); err != nil {
		return 0, err
	}
	mode := pgx.QueryExecModeCacheDescribe
	if pid == int64(conn.PgConn().PID()) {
		mode = pgx.QueryExecModeCacheStatement
	}
	data["mode"] = mode
	return mode, nil
}

// The codes of the server's errors that the store acts on.
const (
	readOnlyTransaction = "25006"
	noSuchStatement     = "26000"
	lockNotAvailable    = "55P03"
	preconditionFailed  = "GU001" // raised by guardian.require
)

// errorCode returns the SQLSTATE of an error of the server's, and else "".
func errorCode(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// asChanged turns the refusal of guardian.require into [mark.ErrChanged].
func asChanged(err error) error {
	if errorCode(err) == preconditionFailed {
		return mark.ErrChanged
	}
	return err
}

// requirements returns the arguments of guardian.require. Nulls require nothing.
func requirements(p *mark.Precondition) []any {
	if p == nil {
		return make([]any, 6)
	}
	n := len(p.Marks)
	sessions, seqs, hashes := make([]string, n), make([]int64, n), make(pgtype.FlatArray[[]byte], n)
	for i, m := range p.Marks {
		sessions[i], seqs[i], hashes[i] = m.SessionID, m.Seq, m.Hash.Bytes()
	}
	return []any{p.Instance, int64(p.Schema), strconv.FormatInt(p.Epoch, 10), sessions, seqs, hashes}
}

const blobCount = 10

func blobs(r *auditchain.Record) [blobCount][]byte {
	return [...][]byte{
		r.NonceDigest.Bytes(), r.Previous.Bytes(), r.ChainHash.Bytes(), r.Hash.Bytes(),
		r.Receipt, r.Entry, r.Change, r.Payload, r.Details, r.User,
	}
}

func requestID(r *auditchain.Record) pgtype.Text {
	return pgtype.Text{String: r.RequestID, Valid: r.RequestID != ""}
}

// fields returns the arguments of guardian.append_record.
func fields(r *auditchain.Record) []any {
	fields := append(make([]any, 0, 4+blobCount), r.SessionID, r.Seq, r.Time, requestID(r))
	for _, blob := range blobs(r) {
		fields = append(fields, blob)
	}
	return fields
}

// columns returns the arguments of guardian.append_records.
func columns(records []auditchain.Record) []any {
	n := len(records)
	sessions, seqs, times := make([]string, n), make([]int64, n), make([]time.Time, n)
	requests, all := make(pgtype.FlatArray[pgtype.Text], n), make(pgtype.FlatArray[[]byte], blobCount*n)
	for i := range records {
		r := &records[i]
		sessions[i], seqs[i], times[i], requests[i] = r.SessionID, r.Seq, r.Time, requestID(r)
		for column, blob := range blobs(r) {
			all[column*n+i] = blob
		}
	}
	columns := []any{sessions, seqs, times, requests}
	for column := range slices.Chunk(all, n) {
		columns = append(columns, column)
	}
	return columns
}
