package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/guardian/guardian/pkg/auditchain"
)

// A Tree holds the Merkle tree over all records, and its signed checkpoints.
type Tree struct{ s *Store }

// A Seal is a signed checkpoint as it is stored. The zero Seal precedes the first.
type Seal struct {
	N      int64 // N counts from 1.
	LastID int64 // LastID is that of the last record that it covers.
	Note   []byte
}

// A Tile is a run of hashes at one level of the Merkle tree.
type Tile struct {
	Level     int
	N         int64
	Hashes    []byte
	RecordIDs []int64 // At level 0, RecordIDs has one for each hash.
}

// LastSeal returns the newest seal.
func (t Tree) LastSeal(ctx context.Context) (s Seal, err error) {
	const query = `SELECT n, last_id, note FROM guardian.seals ORDER BY n DESC LIMIT 1`
	err = t.s.row(ctx, query).Scan(&s.N, &s.LastID, &s.Note)
	return s, ignoreNoRows(err)
}

// AddSeal stores a seal with the tiles that have grown since the one before.
// The error is [ErrStale] if another replica was first.
func (t Tree) AddSeal(ctx context.Context, seal Seal, tiles []*Tile) error {
	return t.s.write(ctx, func(tx conn) error {
		last, err := value[int64](ctx, tx, `SELECT coalesce(max(n), 0) FROM guardian.seals`)
		if err != nil || last != seal.N-1 {
			return cmp.Or(err, ErrStale)
		}
		for _, tile := range tiles {
			if err := tile.save(ctx, tx); err != nil {
				return err
			}
		}
		const insert = `INSERT INTO guardian.seals (n, last_id, sealed_at, note) VALUES ($1, $2, $3, $4)`
		return tx.exec(ctx, insert, seal.N, seal.LastID, timeArg(time.Now()), string(seal.Note))
	}, "seal")
}

func (t *Tile) save(ctx context.Context, tx conn) error {
	var ids []byte
	var last *int64
	for _, id := range t.RecordIDs {
		ids, last = binary.BigEndian.AppendUint64(ids, uint64(id)), &id
	}
	return tx.exec(ctx, `
		INSERT INTO guardian.tiles (level, n, hashes, record_ids, last_id) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (level, n) DO UPDATE
		SET hashes = excluded.hashes, record_ids = excluded.record_ids, last_id = excluded.last_id`,
		t.Level, t.N, t.Hashes, ids, last)
}

// Tile returns a tile, which is empty if it is not stored.
func (t Tree) Tile(ctx context.Context, level int, n int64) (*Tile, error) {
	return t.read(ctx, &Tile{Level: level, N: n}, `level = $1 AND n = $2`, level, n)
}

// TileOf returns the tile that holds the leaf of a record, if any does.
func (t Tree) TileOf(ctx context.Context, id int64) (*Tile, error) {
	return t.read(ctx, new(Tile), `last_id >= $1 ORDER BY last_id LIMIT 1`, id)
}

func (t Tree) read(ctx context.Context, tile *Tile, where string, args ...any) (*Tile, error) {
	var ids []byte
	err := t.s.row(ctx, `SELECT n, hashes, record_ids FROM guardian.tiles WHERE `+where, args...).
		Scan(&tile.N, &tile.Hashes, &ids)
	for id := range slices.Chunk(ids[:len(ids)&^7], 8) {
		tile.RecordIDs = append(tile.RecordIDs, int64(binary.BigEndian.Uint64(id)))
	}
	return tile, ignoreNoRows(err)
}

// A Digest is all that the tree needs of a record.
type Digest struct {
	ID   int64
	Hash auditchain.Hash
}

// Digests yields the first n records with after < ID <= through.
func (t Tree) Digests(ctx context.Context, after, through int64, n int) iter.Seq2[Digest, error] {
	scan := func(rows *sql.Rows) (d Digest, err error) {
		err = rows.Scan(&d.ID, (*hashColumn)(&d.Hash))
		return d, err
	}
	const query = `SELECT id, hash FROM guardian.records WHERE id > $1 AND id <= $2 ORDER BY id LIMIT $3`
	return each(ctx, t.s.conn, scan, query, after, through, n)
}
