/* keyshred for C, and for any language that can call C. Link with -lkeyshred.
 *
 * Errors     A function that can fail returns NULL on success, and otherwise an
 *            error for the caller to free. It then sets its outputs to NULL.
 * Ownership  Inputs are borrowed for the call. The caller frees every output
 *            with the _free function of its type, each of which accepts NULL.
 *            What an accessor returns lives as long as its object.
 * NULL       An argument may be NULL only where that is stated, or if its size
 *            is 0. Accessors give 0 or "" for NULL.
 * Threads    Any threads may use an object at once, but none while it is freed.
 *            Calls block. Do not cancel a thread that is in one.
 * Stability  libkeyshred.so.0 only gains functions, options, flags and codes.
 *            Treat a code that you do not know as KEYSHRED_FAILED.
 */

#ifndef KEYSHRED_KEYSHRED_H_
#define KEYSHRED_KEYSHRED_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Errors */

enum {
  KEYSHRED_OK = 0,
  KEYSHRED_FAILED = 1, /* For a cause that has no code of its own. */
  KEYSHRED_INVALID_ARGUMENT = 2,
  KEYSHRED_ERASED = 3,      /* The subject was erased. */
  KEYSHRED_FROZEN = 4,      /* The key exists but may not be used now. */
  KEYSHRED_TAMPERED = 5,    /* Changed bytes, another context, a bad receipt. */
  KEYSHRED_UNREACHABLE = 6, /* Says nothing about the key. Try again. */
  KEYSHRED_UNKNOWN_KEY = 7, /* This vault never issued the key. */
  KEYSHRED_EXPIRED = 8,     /* The key reached its end date. */
  KEYSHRED_RETIRED = 9,     /* The key's version was retired. */
  KEYSHRED_HELD = 10,       /* A legal hold forbids the change. */
  KEYSHRED_DENIED = 11,     /* No live token, or not the right one. */
  KEYSHRED_NOT_FOUND = 12,  /* No such case, or none that the token may see. */
  KEYSHRED_EXHAUSTED = 13   /* A limit was reached, or memory ran out. */
};

typedef struct keyshred_error keyshred_error;

int keyshred_error_code(const keyshred_error* error);
/* For people. It holds no secret and no identifier. */
const char* keyshred_error_message(const keyshred_error* error);
void keyshred_error_free(keyshred_error* error);

/* Bytes that the library returns */

typedef struct keyshred_buffer keyshred_buffer;

/* A zero byte follows the data, and is not counted in the size. */
const char* keyshred_buffer_data(const keyshred_buffer* buffer);
size_t keyshred_buffer_size(const keyshred_buffer* buffer);
/* Overwrites the bytes first. */
void keyshred_buffer_free(keyshred_buffer* buffer);

/* Subjects */

/* Each part is UTF-8 and is compared byte for byte. It has a size so that a
 * zero byte is refused, and cannot turn one subject into another. */
typedef struct keyshred_subject {
  const char* id;
  size_t id_size;
  const char* tenant; /* NULL means "default". */
  size_t tenant_size;
  const char* kind; /* NULL means "subject". */
  size_t kind_size;
} keyshred_subject;

/* Encrypting, with a token of the `service` role */

typedef struct keyshred_client keyshred_client;

/* Checks the options and does not connect, so a server may call it before it
 * forks its workers. `options` is NULL, or names and values in turn, then NULL:
 *
 *   const char* options[] = {"address", "vault.internal:7443", NULL};
 *
 * dir, address, token, ca_file, cert_file and key_file default to the variables
 * KEYSHRED_DIR, _ADDRESS, _TOKEN, _CA, _CLIENT_CERT and _CLIENT_KEY. The others
 * are timeout ("10s"), retry ("true") and max_cached_keys ("100000"). */
keyshred_error* keyshred_client_new(const char* const* options,
                                    keyshred_client** client);

/* Optional. Waits for the vault, so that a wrong address or token shows at
 * start-up. */
keyshred_error* keyshred_client_connect(keyshred_client* client);

/* Wipes the cached keys and hands their lease back. A process that exits
 * without this delays erasures by up to one lease. */
void keyshred_client_free(keyshred_client* client);

enum { KEYSHRED_BINARY = 0, KEYSHRED_TEXT = 1 /* ASCII, for text columns. */ };

/* Encrypts up to 64 MiB under the subject's key, which is created on first use.
 * A NULL category means "default". The context is authenticated but not stored:
 * name the ciphertext's place in it, such as a column and a row. */
keyshred_error* keyshred_encrypt(keyshred_client* client,
                                 const keyshred_subject* subject,
                                 const char* category, const void* plaintext,
                                 size_t plaintext_size, const void* context,
                                 size_t context_size, int form,
                                 keyshred_buffer** ciphertext);

/* Takes either form, or a whole encrypted file. */
keyshred_error* keyshred_decrypt(keyshred_client* client,
                                 const void* ciphertext, size_t ciphertext_size,
                                 const void* context, size_t context_size,
                                 keyshred_buffer** plaintext);

/* Erasing, with a token of the `operator` role */

typedef struct keyshred_erasures keyshred_erasures;
/* One erasure, as it was at one moment. */
typedef struct keyshred_case keyshred_case;

/* Takes the options of keyshred_client_new except retry and max_cached_keys.
 * The timeout is "30s" by default. A forked child makes its own. */
keyshred_error* keyshred_erasures_new(const char* const* options,
                                      keyshred_erasures** erasures);
void keyshred_erasures_free(keyshred_erasures* erasures);

/* Go on even if the subject has no key and no row. Otherwise that blocks. */
enum { KEYSHRED_ALLOW_UNKNOWN = 1 };

/* Returns once the case is durable and the subject's keys are frozen. A repeat,
 * as after KEYSHRED_UNREACHABLE, gives the same case. */
keyshred_error* keyshred_erase(keyshred_erasures* erasures,
                               const keyshred_subject* subject, uint32_t flags,
                               keyshred_case** accepted);

/* Gives the case once it is VERIFIED, BLOCKED, FAILED or CANCELLED, or as it is
 * after `wait_ms`. None of these is an error: check the state. */
keyshred_error* keyshred_await(keyshred_erasures* erasures, const char* case_id,
                               uint32_t wait_ms, keyshred_case** latest);

const char* keyshred_case_id(const keyshred_case* erasure);
/* One of the four above, "ACCEPTED", "RUNNING" or "WAITING_RETRY". */
const char* keyshred_case_state(const keyshred_case* erasure);
/* 1 if no copy of the vault's storage, however old, yields the keys. */
int keyshred_case_final(const keyshred_case* erasure);
/* Why work stands still, such as "LEGAL_HOLD", and the same for people. */
const char* keyshred_case_cause(const keyshred_case* erasure);
const char* keyshred_case_detail(const keyshred_case* erasure);
void keyshred_case_free(keyshred_case* erasure);

/* Receipts */

/* The receipt is JSON. Whoever has the salt can tie it to its subject. `salt`
 * may be NULL. */
keyshred_error* keyshred_get_receipt(keyshred_erasures* erasures,
                                     const char* case_id,
                                     keyshred_buffer** receipt,
                                     keyshred_buffer** salt);

enum { KEYSHRED_REQUIRE_FINAL = 2 };

/* Needs no vault. Succeeds only if the holder of `verifier_key` signed the
 * receipt and its case is VERIFIED. With `subject` and `salt`, which are
 * otherwise both NULL, the case must be about that subject. A receipt that
 * falls short gives KEYSHRED_TAMPERED. `proved` may be NULL. */
keyshred_error* keyshred_verify_receipt(const void* receipt,
                                        size_t receipt_size,
                                        const char* verifier_key,
                                        const keyshred_subject* subject,
                                        const char* salt, uint32_t flags,
                                        keyshred_case** proved);

#ifdef __cplusplus
}
#endif

#endif /* KEYSHRED_KEYSHRED_H_ */
