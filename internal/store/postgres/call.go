package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A call is of a function that appends records. It gives the sessions of those that went in.
type call struct {
	name, sql string
	types     []uint32
}

var (
	appendOne  = newCall("append_record", pgtype.TextOID, pgtype.Int8OID, pgtype.TimestamptzOID, pgtype.ByteaOID)
	appendMany = newCall("append_records", pgtype.TextArrayOID, pgtype.Int8ArrayOID, pgtype.TimestamptzArrayOID, pgtype.ByteaArrayOID)
)

func newCall(function string, text, number, time, blob uint32) *call {
	types := append([]uint32{text, number, time, text}, slices.Repeat([]uint32{blob}, blobCount)...)
	sql := fmt.Sprintf("SELECT guardian.%s(%s) WHERE guardian.require(%s) IS NOT FALSE",
		function, placeholders(1, len(types)), placeholders(len(types)+1, len(requirementTypes)))
	return &call{name: "guardian_" + function, sql: sql, types: append(types, requirementTypes...)}
}

// placeholders lists n parameters of a statement, from the number first.
func placeholders(first, n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = "$" + strconv.Itoa(first+i)
	}
	return strings.Join(list, ", ")
}

var requirementTypes = []uint32{
	pgtype.TextOID, pgtype.Int8OID, pgtype.TextOID, pgtype.TextArrayOID, pgtype.Int8ArrayOID, pgtype.ByteaArrayOID,
}

// requirements returns the arguments of guardian.require. Nulls require nothing.
func requirements(p *mark.Precondition) []any {
	if p == nil {
		return make([]any, len(requirementTypes))
	}
	n := len(p.Marks)
	sessions, seqs, hashes := make(pgtype.FlatArray[string], n), make(pgtype.FlatArray[int64], n), make(pgtype.FlatArray[[]byte], n)
	for i, m := range p.Marks {
		sessions[i], seqs[i], hashes[i] = m.SessionID, m.Seq, m.Hash.Bytes()
	}
	return []any{p.Instance, int64(p.Schema), strconv.FormatInt(p.Epoch, 10), sessions, seqs, hashes}
}

func callFor(records []auditchain.Record) (_ *call, args []any) {
	if len(records) == 1 {
		return appendOne, fields(&records[0])
	}
	return appendMany, columns(records)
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

func fields(r *auditchain.Record) []any {
	fields := append(make([]any, 0, len(appendOne.types)), r.SessionID, r.Seq, r.Time, requestID(r))
	for _, blob := range blobs(r) {
		fields = append(fields, blob)
	}
	return fields
}

func columns(records []auditchain.Record) []any {
	n := len(records)
	sessions, seqs, times := make(pgtype.FlatArray[string], n), make(pgtype.FlatArray[int64], n), make(pgtype.FlatArray[time.Time], n)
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

// sizeOf estimates the bytes of a call's parameters, on the high side.
func sizeOf(records []auditchain.Record) int {
	size := 512
	for i := range records {
		r := &records[i]
		size += 256 + len(r.SessionID) + len(r.RequestID) + len(r.Receipt)
		size += len(r.Entry) + len(r.Change) + len(r.Payload) + len(r.Details) + len(r.User)
	}
	return size
}
