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
	Used   Amount        `json:"used"` // within the window
	Max    Amount        `json:"max"`
	Window time.Duration `json:"-"` // 0 for ever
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

// cutoff is the last time whose charges no longer count.
func (b *Budget) cutoff(now time.Time) string {
	if b.Window == 0 {
		return timeArg(time.Unix(0, 0))
	}
	return timeArg(now.Add(-b.Window))
}

func scanAmount(rows *sql.Rows) (a Amount, err error) {
	err = rows.Scan(&a)
	return a, err
}

// Tally sets what b has used. Each charge is added to a total once and taken off
// once, so this costs the same however many the window holds.
func (c conn) Tally(ctx context.Context, b *Budget, now time.Time) error {
	b.Used = Amount{new(big.Rat)}
	// In one statement, so that both parts are of one moment.
	for amount, err := range each(ctx, c, scanAmount, `
		SELECT used FROM guardian.budgets WHERE name = $1
		UNION ALL SELECT '-' || amount FROM guardian.charges WHERE budget = $1 AND charged_at <= $2`, b.Name, b.cutoff(now)) {
		if err != nil {
			return err
		}
		b.Used.Add(b.Used.Rat, amount.Rat)
	}
	return nil
}

// Discount takes a call's charge off what b has been tallied to have used, for
// a [Charge] that replaces it.
func (c conn) Discount(ctx context.Context, b *Budget, session, requestID string, now time.Time) error {
	amount, err := first(ctx, c, scanAmount, `SELECT amount FROM guardian.charges WHERE budget = $1 AND session_id = $2 AND request_id = $3 AND charged_at > $4`,
		b.Name, session, requestID, b.cutoff(now))
	if amount != nil {
		b.Used.Sub(b.Used.Rat, amount.Rat)
	}
	return err
}

// A Charge is a [Write] that draws on a budget, which must have been tallied at
// the same time and under its lock.
type Charge struct {
	Budget
	Amount               Amount
	At                   time.Time
	SessionID, RequestID string
	Replaces             string // a request of the session whose charge was discounted, or ""
}

func (ch Charge) row() string { return "budget " + ch.Name }

func (ch Charge) apply(ctx context.Context, c conn) error {
	if ch.Replaces != "" {
		err := c.exec(ctx, `DELETE FROM guardian.charges WHERE budget = $1 AND session_id = $2 AND request_id = $3`, ch.Name, ch.SessionID, ch.Replaces)
		if err != nil {
			return err
		}
	}
	used := Amount{new(big.Rat).Add(ch.Used.Rat, ch.Amount.Rat)}
	return errors.Join(
		c.exec(ctx, `DELETE FROM guardian.charges WHERE budget = $1 AND charged_at <= $2`, ch.Name, ch.cutoff(ch.At)),
		c.exec(ctx, `INSERT INTO guardian.charges VALUES ($1, $2, $3, $4, $5)`, ch.Name, timeArg(ch.At), ch.Amount.String(), ch.SessionID, ch.RequestID),
		c.exec(ctx, `
			INSERT INTO guardian.budgets VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (name) DO UPDATE SET used = excluded.used, most = excluded.most, window_ms = excluded.window_ms`,
			ch.Name, ch.Rule, textArg(ch.Bucket), used.String(), ch.Max.String(), ch.Window.Milliseconds()))
}

// ChargedBy returns the names of the budgets on which a call has drawn.
func (c conn) ChargedBy(ctx context.Context, session, requestID string) ([]string, error) {
	scan := func(rows *sql.Rows) (name string, err error) {
		err = rows.Scan(&name)
		return name, err
	}
	return collect(ctx, c, scan, `SELECT budget FROM guardian.charges WHERE session_id = $1 AND request_id = $2`, session, requestID)
}

// A Refund is a [Write] that takes back a call's charge, under its budget's lock.
type Refund struct{ Budget, SessionID, RequestID string }

func (r Refund) row() string { return "budget " + r.Budget }

func (r Refund) apply(ctx context.Context, c conn) error {
	amount, err := first(ctx, c, scanAmount, `DELETE FROM guardian.charges WHERE budget = $1 AND session_id = $2 AND request_id = $3 RETURNING amount`,
		r.Budget, r.SessionID, r.RequestID)
	if amount == nil {
		return err // it has left the window
	}
	var used Amount
	if err := c.row(ctx, `SELECT used FROM guardian.budgets WHERE name = $1`, r.Budget).Scan(&used); err != nil {
		return err
	}
	return c.exec(ctx, `UPDATE guardian.budgets SET used = $2 WHERE name = $1`, r.Budget, Amount{used.Sub(used.Rat, amount.Rat)}.String())
}

// Budgets lists the budgets as they stand now. The cursor of one is its Name.
func (c conn) Budgets(ctx context.Context, page Page, now time.Time) ([]Budget, error) {
	scan := func(rows *sql.Rows) (b Budget, err error) {
		var ms int64
		err = rows.Scan(&b.Name, &b.Rule, &b.Bucket, &b.Max, &ms)
		b.Window = time.Duration(ms) * time.Millisecond
		return b, err
	}
	budgets, err := collect(ctx, c, scan, `SELECT name, rule, bucket, most, window_ms FROM guardian.budgets WHERE name > $1 ORDER BY name LIMIT $2`,
		textArg(page.After), page.Limit)
	for i := 0; i < len(budgets) && err == nil; i++ {
		err = c.Tally(ctx, &budgets[i], now)
	}
	return budgets, err
}
