package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	tileHeight = 8
	tileWidth  = 1 << tileHeight
	maxCached  = 64
)

// A tree is the stored Merkle tree, read through a small cache. Nothing in it is
// trusted: what is missing reads as zeros, and so fails to give a signed root.
type tree struct {
	ctx   context.Context // ctx is here because tlog.HashReader has no place for one.
	store store.Tree

	cached tiles
	grown  tiles       // grown has the tiles that are not yet stored.
	leaves *store.Tile // leaves is the tile that leafOf used last.
}

type tiles map[tileKey]*store.Tile

type tileKey struct {
	level int
	n     int64
}

func newTree(ctx context.Context, s *store.Store) *tree {
	return &tree{ctx: ctx, store: s.Tree, cached: tiles{}, grown: tiles{}, leaves: new(store.Tile)}
}

func (t *tree) tile(level int, n int64) (tile *store.Tile, err error) {
	key := tileKey{level, n}
	if tile = cmp.Or(t.grown[key], t.cached[key]); tile != nil {
		return tile, nil
	}
	if len(t.cached) == maxCached {
		clear(t.cached)
	}
	tile, err = t.store.Tile(t.ctx, level, n)
	if err == nil {
		t.cached[key] = tile
	}
	return tile, err
}

// ReadHashes implements tlog.HashReader.
func (t *tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		place := tlog.TileForIndex(tileHeight, index)
		tile, err := t.tile(place.L, place.N)
		if err != nil {
			return nil, err
		}
		hashes[i], _ = tlog.HashFromTile(place, tile.Hashes, index)
	}
	return hashes, nil
}

// has reports whether the tree starts with the leaves of c.
func (t *tree) has(c auditchain.Checkpoint) (bool, error) {
	root, err := tlog.TreeHash(c.Size, t)
	return root == c.Root, err
}

// require fails with a problem unless the tree starts with the leaves of c.
func (t *tree) require(c auditchain.Checkpoint, problem string) error {
	whole, err := t.has(c)
	if err == nil && !whole {
		return errors.New(problem)
	}
	return err
}

// leafOf returns the place of a record in the tree, or -1.
func (t *tree) leafOf(id int64) (_ int64, err error) {
	i, found := slices.BinarySearch(t.leaves.RecordIDs, id)
	if !found {
		if t.leaves, err = t.store.TileOf(t.ctx, id); err != nil {
			return 0, err
		}
		i, found = slices.BinarySearch(t.leaves.RecordIDs, id)
	}
	if !found {
		return -1, nil
	}
	return t.leaves.N*tileWidth + int64(i), nil
}

// idOf returns the ID of the record at a leaf, or 0.
func (t *tree) idOf(leaf int64) (int64, error) {
	tile, err := t.tile(0, leaf/tileWidth)
	if err != nil || leaf < 0 || int(leaf%tileWidth) >= len(tile.RecordIDs) {
		return 0, err
	}
	return tile.RecordIDs[leaf%tileWidth], nil
}

// grow makes a record the leaf after the first n.
func (t *tree) grow(n int64, record store.Digest) error {
	hash := auditchain.Leaf(record.Hash)
	for level := 0; ; level, n = level+1, n/tileWidth {
		tile, err := t.tile(level, n/tileWidth)
		if err != nil {
			return err
		}
		// Another replica may have stored more by now. Then this seal will be refused.
		at := int(n % tileWidth)
		tile.Hashes = append(tile.Hashes[:min(at*tlog.HashSize, len(tile.Hashes))], hash[:]...)
		if level == 0 {
			tile.RecordIDs = append(tile.RecordIDs[:min(at, len(tile.RecordIDs))], record.ID)
		}
		t.grown[tileKey{level, tile.N}] = tile
		if at < tileWidth-1 {
			return nil
		}
		var full frontier
		for h := range slices.Chunk(tile.Hashes, tlog.HashSize) {
			full.add(tlog.Hash(h))
		}
		hash = full.root()
	}
}

// A frontier computes the root of a tree from its leaves, keeping only the roots
// of its complete subtrees.
type frontier struct {
	size  int64
	roots []tlog.Hash
}

func (f *frontier) add(hash tlog.Hash) {
	for n := f.size; n%2 == 1; n /= 2 {
		last := len(f.roots) - 1
		hash, f.roots = tlog.NodeHash(f.roots[last], hash), f.roots[:last]
	}
	f.size, f.roots = f.size+1, append(f.roots, hash)
}

// root needs a leaf or more.
func (f *frontier) root() tlog.Hash {
	root := f.roots[len(f.roots)-1]
	for _, left := range slices.Backward(f.roots[:len(f.roots)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}
