package store

import (
	"context"
	"database/sql"
	"errors"
	"math/big"
	"time"
)

// A Budget is one bucket of a limit.
type Budget struct {
	Name   string        `json:"id"`
	Rule   string        `json:"limit"`
	Bucket string        `json:"bucket"`
	Used   Amount        `json:"used"` // Used counts the charges within the window.
	Max    Amount        `json:"max"`
	Window time.Duration `json:"-"` // Window is 0 if charges never expire.
}

// An Amount is an exact decimal. Its JSON form is a string.
type Amount struct{ *big.Rat }

func (a Amount) String() string {
	digits, _ := a.FloatPrec()
	return a.FloatString(digits)
}

// MarshalText implements encoding.TextMarshaler.
func (a Amount) MarshalText() ([]byte, error) { return a.AppendText(nil) }

// AppendText implements encoding.TextAppender.
func (a Amount) AppendText(b []byte) ([]byte, error) { return append(b, a.String()...), nil }

// Scan implements sql.Scanner.
func (a *Amount) Scan(src any) error {
	text, _ := src.(string)
	var ok bool
	if a.Rat, ok = new(big.Rat).SetString(text); !ok {
		return errors.New("a stored amount is not a number")
	}
	return nil
}

// ChargeTime returns the time by which charges are made and expire, which must be
// one clock for all replicas. That is the database server's, if there is one.
func (c conn) ChargeTime(ctx context.Context, local time.Time) (now time.Time, err error) {
	if !c.Remote() {
		return local, nil
	}
	err = c.row(ctx, `SELECT clock_timestamp()`).Scan(&now)
	return now, err
}

// Remote reports whether the database is a server, which replicas may share.
func (c conn) Remote() bool { return c.db.Dialect() == "postgres" }

// Tally sets what b has used at a [conn.ChargeTime]. Each charge is added to a total
// once and taken off once, so this costs the same however many the window holds.
func (c conn) Tally(ctx context.Context, b *Budget, now time.Time) error {
	b.Used = Amount{new(big.Rat)}
	// It is one statement, so that both parts are of one moment.
	const query = `
		SELECT used FROM guardian.budgets WHERE name = $1 UNION ALL
		SELECT '-' || amount FROM guardian.charges WHERE budget = $1 AND expires_at <= $2 AND NOT refunded`
	for amount, err := range each(ctx, c, scanColumn[Amount], query, b.Name, timeArg(now)) {
		if err != nil {
			return err
		}
		b.Used.Add(b.Used.Rat, amount.Rat)
	}
	return nil
}

// oneCharge picks the charge of the request $3 of the session $2 on the budget $1.
const oneCharge = ` FROM guardian.charges WHERE budget = $1 AND session_id = $2 AND request_id = $3`

// Discount takes a call's charge off what b has been tallied to have used, for
// a [Charge] that replaces it.
func (c conn) Discount(ctx context.Context, b *Budget, session, requestID string, now time.Time) error {
	const query = `SELECT amount` + oneCharge + ` AND NOT refunded AND (expires_at IS NULL OR expires_at > $4)`
	amount, err := value[Amount](ctx, c, query, b.Name, session, requestID, timeArg(now))
	if amount.Rat != nil {
		b.Used.Sub(b.Used.Rat, amount.Rat)
	}
	return err
}

// A Charge is a [Write] that draws on a budget, which must have been tallied at
// the same time and under its lock. It lasts for the window that the budget has
// now, whatever a later policy says.
type Charge struct {
	Budget
	Amount               Amount
	At                   time.Time
	SessionID, RequestID string
	Replaces             string // Replaces is a request of the session whose charge was discounted, or "".
}

func (ch Charge) row() string { return "budget " + ch.Name }

const insertCharge = `
	INSERT INTO guardian.charges (budget, session_id, request_id, amount, charged_at, expires_at, refunded)
	VALUES ($1, $2, $3, $4, $5, $6, $7)`

func (ch Charge) apply(ctx context.Context, c conn) error {
	if ch.Replaces != "" {
		if err := c.exec(ctx, `DELETE`+oneCharge, ch.Name, ch.SessionID, ch.Replaces); err != nil {
			return err
		}
	}
	var expires time.Time
	if ch.Window > 0 {
		expires = ch.At.Add(ch.Window)
	}
	used := Amount{new(big.Rat).Add(ch.Used.Rat, ch.Amount.Rat)}
	return errors.Join(
		c.exec(ctx, `DELETE FROM guardian.charges WHERE budget = $1 AND expires_at <= $2`, ch.Name, timeArg(ch.At)),
		c.exec(ctx, insertCharge, ch.Name, ch.SessionID, ch.RequestID, ch.Amount.String(),
			timeArg(ch.At), optionalTime(expires), false),
		c.exec(ctx, `
			INSERT INTO guardian.budgets (name, rule, bucket, used, most, window_ms) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (name) DO UPDATE SET rule = excluded.rule, bucket = excluded.bucket, used = excluded.used,
				most = excluded.most, window_ms = excluded.window_ms`,
			ch.Name, ch.Rule, textArg(ch.Bucket), used.String(), ch.Max.String(), ch.Window.Milliseconds()))
}

// ChargedBy returns the names of the budgets on which a call has drawn.
func (s *Store) ChargedBy(ctx context.Context, session, requestID string) ([]string, error) {
	const query = `SELECT budget FROM guardian.charges WHERE session_id = $1 AND request_id = $2`
	return collect(ctx, s.conn, scanColumn[string], query, session, requestID)
}

// A Refund is a [Write] that takes back a call's charge, under its budget's lock.
type Refund struct {
	Budget, SessionID, RequestID string
	// Undo makes a refunded charge count again, for a call that ran after all.
	Undo bool
}

func (r Refund) row() string { return "budget " + r.Budget }

func (r Refund) apply(ctx context.Context, c conn) error {
	// The row is replaced, because the server's role may not update charges.
	var amount, used Amount
	var charged, expires timeColumn
	err := c.row(ctx, `DELETE`+oneCharge+` AND refunded = $4 RETURNING amount, charged_at, expires_at`,
		r.Budget, r.SessionID, r.RequestID, r.Undo).Scan(&amount, &charged, &expires)
	if err != nil {
		return ignoreNoRows(err) // with no row, it has left the window, or is as it should be
	}
	if err := c.row(ctx, `SELECT used FROM guardian.budgets WHERE name = $1`, r.Budget).Scan(&used); err != nil {
		return err
	}
	if r.Undo {
		used.Add(used.Rat, amount.Rat)
	} else {
		used.Sub(used.Rat, amount.Rat)
	}
	return errors.Join(
		c.exec(ctx, insertCharge, r.Budget, r.SessionID, r.RequestID, amount.String(),
			timeArg(time.Time(charged)), optionalTime(time.Time(expires)), !r.Undo),
		c.exec(ctx, `UPDATE guardian.budgets SET used = $2 WHERE name = $1`, r.Budget, used.String()))
}

// Budgets lists the budgets as they stand now. The cursor of one is its Name.
func (b Browser) Budgets(ctx context.Context, page Page, now time.Time) ([]Budget, error) {
	now, err := b.c.ChargeTime(ctx, now)
	if err != nil {
		return nil, err
	}
	scan := func(rows *sql.Rows) (b Budget, err error) {
		var ms int64
		err = rows.Scan(&b.Name, &b.Rule, &b.Bucket, &b.Max, &ms)
		b.Window = time.Duration(ms) * time.Millisecond
		return b, err
	}
	const query = `SELECT name, rule, bucket, most, window_ms FROM guardian.budgets
		WHERE name > $1 ORDER BY name LIMIT $2`
	budgets, err := collect(ctx, b.c, scan, query, textArg(page.After), page.Limit)
	for i := 0; i < len(budgets) && err == nil; i++ {
		err = b.c.Tally(ctx, &budgets[i], now)
	}
	return budgets, err
}
