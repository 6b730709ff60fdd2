package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/store/sqlite"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A conn runs queries in the pool of readers or in one transaction. Its exported
// methods are the reads that a [Store] and a [Tx] have in common.
type conn struct {
	db  database
	sql interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}
}

func (c conn) exec(ctx context.Context, query string, args ...any) error {
	_, err := c.sql.ExecContext(ctx, c.db.Localize(query), args...)
	return err
}

func (c conn) row(ctx context.Context, query string, args ...any) *sql.Row {
	return c.sql.QueryRowContext(ctx, c.db.Localize(query), args...)
}

// A scanner makes a value of the current row.
type scanner[T any] func(*sql.Rows) (T, error)

// scanColumn is the scanner of a query with one column.
func scanColumn[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}

// each yields the rows of a query. An error is yielded last.
func each[T any](ctx context.Context, c conn, scan scanner[T], query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		rows, err := c.sql.QueryContext(ctx, c.db.Localize(query), args...)
		if err != nil {
			yield(zero, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			v, err := scan(rows)
			if !yield(v, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(zero, err)
		}
	}
}

// collect returns all the rows of a query.
func collect[T any](ctx context.Context, c conn, scan scanner[T], query string, args ...any) ([]T, error) {
	var all []T
	for item, err := range each(ctx, c, scan, query, args...) {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// collectIn returns all the rows of a query that ends with IN, for any number of keys.
func collectIn[T any](
	ctx context.Context, c conn, scan scanner[T], query string, keys []string, args ...any,
) ([]T, error) {
	var all []T
	for chunk := range slices.Chunk(keys, 256) {
		list, places := arguments(slices.Clone(args)), make([]string, len(chunk))
		for i, key := range chunk {
			places[i] = list.add(textArg(key))
		}
		found, err := collect(ctx, c, scan, query+` (`+strings.Join(places, ",")+`)`, list...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// first returns the first row of a query, or nil.
func first[T any](ctx context.Context, c conn, scan scanner[T], query string, args ...any) (*T, error) {
	for item, err := range each(ctx, c, scan, query, args...) {
		if err != nil {
			return nil, err
		}
		return &item, nil
	}
	return nil, nil
}

// value returns the one column of a query's first row, or zero if there is no row.
func value[T any](ctx context.Context, c conn, query string, args ...any) (v T, err error) {
	err = c.row(ctx, query, args...).Scan(&v)
	return v, ignoreNoRows(err)
}

func ignoreNoRows(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

// arguments are those of a query that is being built.
type arguments []any

// add appends an argument and returns its placeholder.
func (a *arguments) add(value any) string {
	*a = append(*a, value)
	return fmt.Sprint("$", len(*a))
}

// textArg makes any text fit a text column.
func textArg(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "␀")
}

// timeArg spells a time as both databases compare it.
func timeArg(t time.Time) string { return t.UTC().Format(sqlite.TimeLayout) }

func optionalTime(t time.Time) sql.NullString {
	return sql.NullString{String: timeArg(t), Valid: !t.IsZero()}
}

// A column that is not what it should be reads as another value, not as an
// error, so that verification gets to name the record.
type (
	hashColumn auditchain.Hash
	timeColumn time.Time
)

func (h *hashColumn) Scan(src any) error {
	if raw, ok := src.([]byte); ok && len(raw) == len(h) {
		*h = hashColumn(raw)
	} else if src != nil {
		*h = hashColumn(auditchain.Sum(fmt.Append(nil, "not a hash: ", src)))
	}
	return nil
}

func (t *timeColumn) Scan(src any) error {
	value, _ := src.(time.Time)
	if text, ok := src.(string); ok {
		value, _ = time.Parse(time.RFC3339, text)
	}
	*t = timeColumn(value.UTC())
	return nil
}
