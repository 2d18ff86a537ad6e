// The native methods of demo.Shapes.
#include <jni.h>
#include <unistd.h>

JNIEXPORT jlong JNICALL Java_demo_Shapes_callNative(JNIEnv *env, jclass shapes, jint iterations);
JNIEXPORT void JNICALL Java_demo_Shapes_blockInNative(JNIEnv *, jclass);

JNIEXPORT jlong JNICALL Java_demo_Shapes_callNative(JNIEnv *env, jclass shapes, jint iterations)
{
    volatile unsigned long state = 1;
    for (jint i = 0; i < iterations; i++)
        state = state * 31 + i;
    jmethodID callback = (*env)->GetStaticMethodID(env, shapes, "callBack", "(J)J");
    return (*env)->CallStaticLongMethod(env, shapes, callback, (jlong)state) + 1;
}

// Nothing from here to the system call saves the frame pointer.
JNIEXPORT void JNICALL Java_demo_Shapes_blockInNative(JNIEnv *, jclass)
{
    for (;;)
        pause();
}
