from types import SimpleNamespace
T=SimpleNamespace(l2=1e-4,l2n=0,wp=150,fr=.8,wb=3000,wn=2000,wo=150,wold=100,sh=.25,va=1,sus=.6,lda=.6,k=2,alpha=1.,shrink=1.,rank=16,bg=.3,lr=3e-3,steps=None,B=2,patches=None,lift=.5,vo=.7,fg=.3,iou=.35,mask=1,mt=.3,mc=.3,mq=.4,top=0,steep=10,mid=.5,floor=.15,sd=.8,share=.15,z=1.6,near=.35,show=0,infl=1,dec=1)
