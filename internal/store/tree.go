package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/guardian/guardian/pkg/auditchain"
)

// A Seal is a signed checkpoint as it is stored. The zero Seal precedes the first.
type Seal struct {
	N      int64 // counts from 1
	LastID int64 // of the last record that it covers
	Note   []byte
}

// A Tile is a run of hashes at one level of the Merkle tree.
type Tile struct {
	Level     int
	N         int64
	Hashes    []byte
	RecordIDs []int64 // at level 0, one for each hash
}

// LastSeal returns the newest seal.
func (c conn) LastSeal(ctx context.Context) (s Seal, err error) {
	err = c.row(ctx, `SELECT n, last_id, note FROM guardian.seals ORDER BY n DESC LIMIT 1`).Scan(&s.N, &s.LastID, &s.Note)
	if errors.Is(err, sql.ErrNoRows) {
		return Seal{}, nil
	}
	return s, err
}

// AddSeal stores a seal with the tiles that have grown since the one before.
// The error is [ErrStale] if another replica was first.
func (s *Store) AddSeal(ctx context.Context, seal Seal, tiles []*Tile) error {
	return s.write(ctx, func(tx conn) error {
		if last, err := tx.LastSeal(ctx); err != nil {
			return err
		} else if last.N != seal.N-1 {
			return ErrStale
		}
		for _, t := range tiles {
			var ids []byte
			var last sql.NullInt64
			for _, id := range t.RecordIDs {
				ids, last = binary.BigEndian.AppendUint64(ids, uint64(id)), sql.NullInt64{Int64: id, Valid: true}
			}
			if err := tx.exec(ctx, `
				INSERT INTO guardian.tiles VALUES ($1, $2, $3, $4, $5) ON CONFLICT (level, n)
				DO UPDATE SET hashes = excluded.hashes, record_ids = excluded.record_ids, last_id = excluded.last_id`,
				t.Level, t.N, t.Hashes, ids, last); err != nil {
				return err
			}
		}
		return tx.exec(ctx, `INSERT INTO guardian.seals VALUES ($1, $2, $3, $4)`, seal.N, seal.LastID, timeArg(time.Now()), string(seal.Note))
	}, "seal")
}

// Tile returns a tile, which is empty if it is not stored.
func (c conn) Tile(ctx context.Context, level int, n int64) (*Tile, error) {
	return c.tile(ctx, &Tile{Level: level, N: n}, `level = $1 AND n = $2`, level, n)
}

// TileOf returns the tile that holds the leaf of a record, if any does.
func (c conn) TileOf(ctx context.Context, id int64) (*Tile, error) {
	return c.tile(ctx, new(Tile), `last_id >= $1 ORDER BY last_id LIMIT 1`, id)
}

func (c conn) tile(ctx context.Context, t *Tile, where string, args ...any) (*Tile, error) {
	var ids []byte
	err := c.row(ctx, `SELECT n, hashes, record_ids FROM guardian.tiles WHERE `+where, args...).Scan(&t.N, &t.Hashes, &ids)
	if errors.Is(err, sql.ErrNoRows) {
		return t, nil
	}
	for id := range slices.Chunk(ids[:len(ids)&^7], 8) {
		t.RecordIDs = append(t.RecordIDs, int64(binary.BigEndian.Uint64(id)))
	}
	return t, err
}

// A Digest is all that the tree needs of a record.
type Digest struct {
	ID   int64
	Hash auditchain.Hash
}

// Digests yields the first n records with after < ID <= through.
func (c conn) Digests(ctx context.Context, after, through int64, n int) iter.Seq2[Digest, error] {
	scan := func(rows *sql.Rows) (d Digest, err error) {
		err = rows.Scan(&d.ID, (*hashColumn)(&d.Hash))
		return d, err
	}
	return each(ctx, c, scan, `SELECT id, hash FROM guardian.records WHERE id > $1 AND id <= $2 ORDER BY id LIMIT $3`, after, through, n)
}
