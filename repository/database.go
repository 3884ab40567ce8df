package repository

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"

	bolt "go.etcd.io/bbolt"
)

var (
	headerBucket  = []byte("header")
	indexBucket   = []byte("index")  // block id → summary
	payloadBucket = []byte("blocks") // block id → a bucket of its own, so that writing one block rewrites no other
	valuesBucket  = []byte("values")

	formatKey   = []byte("format")
	identityKey = []byte("identity")
	lastIDKey   = []byte("last id")
	payloadKey  = []byte("items")
)

func numberKey(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// createDatabase builds a new database under another name and links it in whole, so that a file that exists
// but lacks its header is known to be damaged and not merely new.
func (r *Repository) createDatabase() error {
	path := r.path(databaseFile)
	switch info, err := os.Stat(path); {
	case err == nil && info.Size() == 0:
		return fmt.Errorf("%w: %s is empty", ErrDamaged, databaseFile)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if content, _ := os.ReadDir(r.path(contentDir)); len(content) > 0 {
		return fmt.Errorf("%w: there is content but no %s", ErrDamaged, databaseFile)
	}
	draft := path + "." + rand.Text()
	defer os.Remove(draft)
	db, err := r.openDatabase(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(writeHeader), db.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace the database of a process that won the race.
	if err := os.Link(draft, path); err != nil && !errors.Is(err, fs.ErrExist) {
		if err := os.Rename(draft, path); err != nil { // some file systems have no links
			return err
		}
	}
	return r.syncPath(r.options.Dir)
}

func writeHeader(tx *bolt.Tx) error {
	for _, name := range [][]byte{headerBucket, indexBucket, payloadBucket, valuesBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	seed := make([]byte, identitySize)
	rand.Read(seed)
	header := tx.Bucket(headerBucket)
	return errors.Join(header.Put(formatKey, numberKey(FormatVersion)), header.Put(identityKey, seed), header.Put(lastIDKey, numberKey(0)))
}

// recover reads the header and the summaries of all blocks. Their items load when they are reached.
func (r *Repository) recover(tx *bolt.Tx) error {
	header := tx.Bucket(headerBucket)
	if header == nil {
		return fmt.Errorf("%w: %s has no header", ErrDamaged, databaseFile)
	}
	if info, err := os.Stat(r.path(databaseFile)); err == nil && info.Size() < tx.Size() {
		return fmt.Errorf("%w: %s is cut short", ErrDamaged, databaseFile)
	}
	if format := binary.BigEndian.Uint64(header.Get(formatKey)); format != FormatVersion {
		return fmt.Errorf("it has format %d, and this Millrace reads format %d: use a newer Millrace", format, FormatVersion)
	}
	r.identity = newIdentity(header.Get(identityKey))
	r.lastID.Store(max(binary.BigEndian.Uint64(header.Get(lastIDKey)), idsByClock()))
	r.idStep.Store(1)
	r.adoptEnrolment(tx.Bucket(valuesBucket).Get([]byte(enrolmentKey)))
	return tx.Bucket(indexBucket).ForEach(func(key, value []byte) error {
		id := binary.BigEndian.Uint64(key)
		summary, err := decodeSummary(value)
		if err != nil {
			return fmt.Errorf("block %d: %w", id, err)
		}
		r.Queue(summary.queue).adopt(id, summary)
		return nil
	})
}

func (r *Repository) readPayload(id uint64) (payload []byte, err error) {
	err = r.db.View(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(payloadBucket).Bucket(numberKey(id))
		if bucket == nil {
			return fmt.Errorf("%w: it is missing", ErrDamaged)
		}
		payload, err = unpack(bucket.Get(payloadKey))
		return err
	})
	return payload, err
}

// shrinkDatabase gives back the space of a backlog that has drained, since bbolt never does.
func (r *Repository) shrinkDatabase() error {
	const worthwhile, quick = 32 << 20, 64 << 20
	free := int64(r.db.Stats().FreeAlloc)
	var size int64
	if err := r.db.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil }); err != nil {
		return err
	}
	if free < worthwhile || size-free > quick {
		return nil
	}
	draft := r.path(databaseFile + ".smaller")
	_ = os.Remove(draft) // left by a crash, if it exists
	smaller, err := r.openDatabase(draft)
	if err == nil {
		err = errors.Join(bolt.Compact(smaller, r.db, 0), smaller.Close())
	}
	if err != nil || os.Rename(draft, r.path(databaseFile)) != nil {
		_ = os.Remove(draft)
		return nil // the larger database is whole
	}
	return r.syncPath(r.options.Dir)
}

// Put stages a value for the next cut. It keeps value. Locked.
func (r *Repository) Put(key string, value []byte) {
	if value == nil {
		value = []byte{}
	}
	r.cuts.values[key] = value
	r.Changed()
}

// Delete stages the removal of a value. Locked.
func (r *Repository) Delete(key string) {
	r.cuts.values[key] = nil
	r.Changed()
}

// MaxKeyLength is the longest key that Put takes.
const MaxKeyLength = bolt.MaxKeySize

// Get returns a durable value, or nil. It works with or without the lock.
func (r *Repository) Get(key string) (value []byte, err error) {
	err = r.db.View(func(tx *bolt.Tx) error {
		value = bytes.Clone(tx.Bucket(valuesBucket).Get([]byte(key)))
		return nil
	})
	return value, err
}

// Scan visits the durable values whose keys have a prefix, in key order, until visit returns false. The key is given
// without the prefix, and the value is valid only during the call, which must be quick. It works with or without the lock.
func (r *Repository) Scan(prefix string, visit func(key string, value []byte) bool) error {
	return r.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(valuesBucket).Cursor()
		for key, value := cursor.Seek([]byte(prefix)); bytes.HasPrefix(key, []byte(prefix)) && key != nil; key, value = cursor.Next() {
			if !visit(string(key[len(prefix):]), value) {
				break
			}
		}
		return nil
	})
}

// ScanBackward is Scan from the last key to the first. The prefix must not be empty.
func (r *Repository) ScanBackward(prefix string, visit func(key string, value []byte) bool) error {
	return r.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(valuesBucket).Cursor()
		past := []byte(prefix)
		past[len(past)-1]++
		step := cursor.Prev
		if key, _ := cursor.Seek(past); key == nil {
			step = cursor.Last
		}
		for key, value := step(); bytes.HasPrefix(key, []byte(prefix)); key, value = cursor.Prev() {
			if !visit(string(key[len(prefix):]), value) {
				break
			}
		}
		return nil
	})
}
