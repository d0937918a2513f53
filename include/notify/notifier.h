/* Tells a webhook of each failure, stall and recovery. Its trouble is only a line in the log. */
#pragma once

#include "diagnosis/messages.h"
#include "io/net/dns.h"
#include "runs/store.h"

/* Each may be NULL, and must outlive the notifier. */
struct notifier_config {
    const char *url, *url_file, *ca_file, *dns_server;
    const char *page; /* the collector's, for links */
};

/* What a message is about. */
struct job_news {
    const char *name, *namespace; /* the second may be NULL */
    const char *run_id;           /* on the collector; NULL for no link */
    const Diagnosis *diagnosis;
    const char *cost; /* in words; may be empty */
};

struct notifier;

/* Leaves *notifier NULL if there is no URL. The rest take NULL. */
bool notifier_new(struct notifier **notifier, struct event_base *loop,
                  const struct notifier_config *config, struct error *err);

/* Whether the diagnosis is news, given what has been told of its run. */
bool notifier_has_news(const struct notifier *notifier, const struct told *told,
                       const Diagnosis *diagnosis);
void notifier_tell(struct notifier *notifier, struct told *told, const struct job_news *news);

/* Tells of the run's diagnoses that are later than that revision of the store. */
void notifier_review_run(struct notifier *notifier, struct run *run, uint64_t since);

/* Runs the loop for under two seconds to send what is left, and frees it. Call it last. */
void notifier_finish(struct notifier *notifier);
