package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

// A ReservationState is what is known of the call that holds an idempotency key.
type ReservationState string

// The states of a reservation. Only Released frees the key.
const (
	Reserved  ReservationState = "reserved"  // it was let through, and its result is awaited
	Confirmed ReservationState = "confirmed" // it happened
	Uncertain ReservationState = "uncertain" // it failed, or no result came: it may have happened
	Released  ReservationState = "released"  // it did not happen
)

// ReservationStates lists them all.
var ReservationStates = []ReservationState{Reserved, Confirmed, Uncertain, Released}

// overdue returns the time of the last reservation whose result is no longer awaited.
// Its call then counts as uncertain.
func overdue(now time.Time) string { return timeArg(now.Add(-5 * time.Minute)) }

// A Reservation is an idempotency key in use. As a [Write] it takes the key,
// which must have been found free under its lock.
type Reservation struct {
	// ID names the key together with the call that holds it, so that an answer
	// about one call never settles a later one. It is set by reading.
	ID string `json:"id"`
	// Name names the key alone, as the receipts of its calls do.
	Name            string           `json:"key_digest"`
	Rule            string           `json:"rule"`
	Label           string           `json:"key"`
	State           ReservationState `json:"state"`
	ReservedAt      time.Time        `json:"reserved_at"`
	SessionID       string           `json:"session_id"`
	RequestID       string           `json:"request_id"`
	ArgumentsDigest string           `json:"arguments_digest"`
}

func (r Reservation) row() string { return "reservation " + r.Name }

func (r Reservation) apply(ctx context.Context, c conn) error {
	return c.exec(ctx, `
		INSERT INTO guardian.reservations (
			name, rule, label, state, reserved_at, session_id, request_id, arguments_digest
		) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (name) DO UPDATE SET label = excluded.label, state = excluded.state,
			reserved_at = excluded.reserved_at, session_id = excluded.session_id,
			request_id = excluded.request_id, arguments_digest = excluded.arguments_digest`,
		r.Name, r.Rule, textArg(r.Label), Reserved, timeArg(r.ReservedAt), r.SessionID, r.RequestID, r.ArgumentsDigest)
}

// A Settlement is a [Write] that gives the reservations of a call a new state.
// Word that the call happened also takes back a released key, unless another call has it by now.
type Settlement struct {
	SessionID, RequestID string
	State                ReservationState
	// Final lets it settle an uncertain call too. An agent's later result may not.
	Final bool
	// Retake has any state take back a released key.
	Retake bool
}

func (s Settlement) row() string { return "reservation" }

func (s Settlement) apply(ctx context.Context, c conn) error {
	return c.exec(ctx, `
		UPDATE guardian.reservations SET state = $3 WHERE session_id = $1 AND request_id = $2
		AND (state = 'reserved' OR state = 'uncertain' AND $4 OR state = 'released' AND $5)`,
		s.SessionID, s.RequestID, s.State, s.Final, s.Retake || s.State == Confirmed)
}

const (
	// reservationNow is the state of a reservation if those made by $1 are overdue.
	reservationNow = `CASE WHEN state = 'reserved' AND reserved_at <= $1 THEN 'uncertain' ELSE state END`
	// isUnsettled is the condition of the index of open reservations.
	isUnsettled = `state IN ('reserved', 'uncertain')`

	selectReservations = `
		SELECT name, rule, label, ` + reservationNow + `, reserved_at, session_id, request_id, arguments_digest
		FROM guardian.reservations `
)

func scanReservation(rows *sql.Rows) (r Reservation, err error) {
	err = rows.Scan(&r.Name, &r.Rule, &r.Label, &r.State, (*timeColumn)(&r.ReservedAt),
		&r.SessionID, &r.RequestID, &r.ArgumentsDigest)
	call := sha256.Sum256([]byte(r.SessionID + "\x00" + r.RequestID))
	r.ID = fmt.Sprintf("%s_%x", r.Name, call[:8])
	return r, err
}

// ReservationName returns the Name of the reservation that has or had an ID.
func ReservationName(id string) string {
	name, _, _ := strings.Cut(id, "_")
	return name
}

// Reservation returns a reservation as it stands now, or nil.
func (c conn) Reservation(ctx context.Context, name string, now time.Time) (*Reservation, error) {
	return first(ctx, c, scanReservation, selectReservations+`WHERE name = $2`, overdue(now), textArg(name))
}

// Reservations lists those in a state, or all for "". The cursor of one is its Name.
func (b Browser) Reservations(
	ctx context.Context, state ReservationState, page Page, now time.Time,
) ([]Reservation, error) {
	where := `WHERE ($2 = '' OR ` + reservationNow + ` = $2) AND name > $3`
	if state == Reserved || state == Uncertain {
		where += ` AND ` + isUnsettled
	}
	return collect(ctx, b.c, scanReservation, selectReservations+where+` ORDER BY name LIMIT $4`,
		overdue(now), state, textArg(page.After), page.Limit)
}
