package auth

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/api/internal/route"
)

const (
	shortestPassword, longestPassword = 12, 1024

	// PBKDF2 needs no memory to speak of. A generated password has 128 random bits, which no stretching improves,
	// so making one does not delay the first start.
	chosenPasswordRounds = 600_000
	randomPasswordRounds = 1

	guessWindow = 5 * time.Minute
	// Within a window, one address has few tries at one name. The wider limit, for a name from anywhere and for an
	// address at any name, keeps one stranger from locking a user out.
	mostGuesses, mostGuessesInAll = 10, 100
)

// ErrWrongPassword has NiFi's status for a failed login.
var ErrWrongPassword = &route.Error{Status: http.StatusBadRequest, Err: errors.New("the username or the password is wrong")}

type passwordHash struct {
	Salt   string
	Rounds int
	Sum    []byte
}

func hashPassword(password string, rounds int) passwordHash {
	hash := passwordHash{Salt: rand.Text(), Rounds: rounds}
	hash.Sum = hash.sum(password)
	return hash
}

func (h passwordHash) sum(password string) []byte {
	sum, err := pbkdf2.Key(sha256.New, password, []byte(h.Salt), h.Rounds, sha256.Size)
	if err != nil {
		panic(err) // only a wrong key length fails
	}
	return sum
}

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func checkPassword(password string) error {
	if utf8.RuneCountInString(password) < shortestPassword || len(password) > longestPassword {
		return route.Errorf(http.StatusBadRequest, "a password has %d to %d characters", shortestPassword, longestPassword)
	}
	return nil
}

// matches takes as long for every wrong answer, so that its time does not tell which names exist.
func (a *Accounts) matches(name, password string) bool {
	stored, found := a.book().Users[name]
	switch {
	case a.isFixed(name):
		if subtle.ConstantTimeCompare([]byte(digest(password)), []byte(digest(a.options.Password))) == 1 {
			return true
		}
	case found && subtle.ConstantTimeCompare(stored.Password.sum(password), stored.Password.Sum) == 1:
		return true
	case stored.Password.Rounds == chosenPasswordRounds:
		return false
	}
	hashPassword(password, chosenPasswordRounds)
	return false
}

// guesses counts recent wrong passwords. Checks take turns, which bounds both their CPU and the size of the count.
type guesses struct {
	turn  chan struct{}
	wrong map[guesser]tally
}

type guesser struct{ name, address string }

type tally struct {
	count int
	ends  time.Time
}

func newGuesses() guesses { return guesses{make(chan struct{}, 1), map[guesser]tally{}} }

// Login returns a token for a user who calls from an address.
func (a *Accounts) Login(ctx context.Context, name, password, address string) (string, error) {
	g := &a.guesses
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	now, short := a.options.Now(), digest(name)
	maps.DeleteFunc(g.wrong, func(_ guesser, t tally) bool { return !now.Before(t.ends) })
	limits := map[guesser]int{{name: short}: mostGuessesInAll, {address: address}: mostGuessesInAll, {short, address}: mostGuesses}
	for who, most := range limits {
		if t := g.wrong[who]; t.count >= most {
			return "", route.Errorf(http.StatusTooManyRequests, "too many wrong passwords; try again in %s", t.ends.Sub(now).Round(time.Second))
		}
	}
	if a.matches(name, password) {
		delete(g.wrong, guesser{short, address})
		return a.issue(claims{Subject: name}, a.options.TokenLifetime), nil
	}
	for who := range limits {
		t, counting := g.wrong[who]
		if t.count++; !counting {
			t.ends = now.Add(guessWindow)
		}
		g.wrong[who] = t
	}
	return "", ErrWrongPassword
}
