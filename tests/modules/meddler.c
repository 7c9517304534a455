/* A module that answers every expiry by replacing the key "lent", as any module may. */

typedef int GetApi(const char *name, void *function);
typedef int Listener(void *context, int class, const char *event, void *key);

enum { EXPIRED = 1 << 8 };

static void (*set_attributes)(void *context, const char *name, int version, int api_version);
static int (*subscribe)(void *context, int classes, Listener *listener);
static void *(*call)(void *context, const char *command, const char *format, ...);
static void (*free_reply)(void *reply);

static int on_expiry(void *context, int class, const char *event, void *key) {
    free_reply(call(context, "SET", "cc", "lent", "a"));
    return 0;
}

int RedisModule_OnLoad(void *context, void **arguments, int count) {
    /* A context starts with the function that finds all the others. */
    GetApi *get_api = *(GetApi **)context;
    get_api("RedisModule_SetModuleAttribs", &set_attributes);
    get_api("RedisModule_SubscribeToKeyspaceEvents", &subscribe);
    get_api("RedisModule_Call", &call);
    get_api("RedisModule_FreeCallReply", &free_reply);
    set_attributes(context, "meddler", 1, 1);
    return subscribe(context, EXPIRED, on_expiry);
}
